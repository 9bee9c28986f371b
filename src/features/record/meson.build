# SPDX-License-Identifier: MIT
record_library = static_library('record', files('log.c'), dependencies: core)
record = declare_dependency(link_with: record_library, dependencies: core)

# The simulator reads recordings with the same code.
recording_libraries = [libraries['json-c'], libraries['zlib']]
recording = declare_dependency(dependencies: [base, recording_libraries],
  link_with: static_library('recording', 'blank.c', 'format.c',
    dependencies: [base, recording_libraries]))

helpers += executable('rmtool-record',
  files('digest.c', 'digest_host.c', 'digest_nvml.c', 'digest_rm.c', 'names.c', 'recorder.c'),
  dependencies: [record, recording],
  kwargs: helper)

# SPDX-License-Identifier: MIT
# librmtool exports only its public calls, so the others may be inlined.
library_args = ['-fno-semantic-interposition']
subdir('base')
subdir('protobuf')
subdir('host')
subdir('rm')
subdir('vendor')
subdir('gpu')
subdir('mig')
subdir('telemetry')
subdir('lists')
subdir('health')
subdir('objects')
subdir('api')

core = declare_dependency(dependencies: [health, lists, mig, objects])

# SPDX-License-Identifier: MIT
path_args = []
foreach name, path : relative_paths
  path_args += '-D@0@="@1@"'.format(name, path)
endforeach
base_library = static_library('base',
  files('abi.c', 'cell.c', 'deadline.c', 'descriptors.c', 'error.c', 'files_in_use.c',
        'forks.c', 'input_file.c', 'memory_file.c', 'output_file.c', 'output_stream.c', 'parts.c',
        'privilege.c', 'tap.c', 'text.c', 'text_decoder.c', 'trace.c', 'value.c'),
  c_args: path_args,
  include_directories: includes)
base = declare_dependency(link_with: base_library, dependencies: dl, include_directories: includes)

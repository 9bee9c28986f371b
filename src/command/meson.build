# SPDX-License-Identifier: MIT
subdir('report')

command_library = static_library('command',
  files('arguments.c', 'companion.c', 'gpu_rows.c', 'invocation.c', 'options.c', 'programs.c',
        'subcall.c', 'table.c', 'targets.c'),
  dependencies: [runtime, report])
command = declare_dependency(link_with: command_library, dependencies: [runtime, report])

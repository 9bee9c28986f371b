# SPDX-License-Identifier: MIT
command_library = static_library('command',
  files('arguments.c', 'change_rows.c', 'companion.c', 'gpu_rows.c', 'invocation.c', 'options.c',
        'programs.c', 'requests.c', 'table.c', 'value_names.c'),
  dependencies: [runtime, settings])
command = declare_dependency(link_with: command_library, dependencies: [runtime, settings])

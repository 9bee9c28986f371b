# SPDX-License-Identifier: MIT
objects_library = static_library('objects',
  files('assemble.c', 'bandwidth.c', 'channel.c', 'context.c', 'control.c', 'control_params.c',
        'control_reply.c', 'control_table.c', 'copy.c', 'disassemble.c', 'event.c', 'index.c',
        'mapping.c', 'memory.c', 'method_names.c', 'methods.c', 'reservation.c', 'submit.c',
        'window.c'),
  c_args: library_args,
  dependencies: gpu)
objects = declare_dependency(link_with: objects_library, dependencies: gpu)

# All that abi/ knows, for raw controls. It is twice the size of rmtool itself.
helpers += shared_module('rmtool-controls',
  custom_target('control-tables',
    output: 'control_tables.c',
    depfile: 'control_tables.d',
    command: [abi_tables, '--symbol', 'control_tables', '--output', '@OUTPUT@',
              '--depfile', '@DEPFILE@']),
  name_prefix: '',
  include_directories: includes,
  # It is only data, but packaging tools take a library without libc for a mistake.
  link_args: '-Wl,--no-as-needed',
  kwargs: helper)

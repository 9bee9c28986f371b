# SPDX-License-Identifier: MIT
objects_library = static_library('objects',
  files('assemble.c', 'bandwidth.c', 'channel.c', 'context.c', 'control.c', 'control_params.c',
        'control_reply.c', 'control_table.c', 'copy.c', 'disassemble.c', 'event.c', 'index.c',
        'mapping.c', 'memory.c', 'method_names.c', 'methods.c', 'reservation.c', 'submit.c',
        'window.c'),
  c_args: library_args,
  dependencies: gpu)
objects = declare_dependency(link_with: objects_library, dependencies: gpu)

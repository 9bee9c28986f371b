# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-drive',
  files('channel.c', 'context.c', 'encoder.c', 'forward.c', 'holder.c', 'holder_request.c', 'mem.c',
        'mem_bandwidth.c', 'mem_stats.c', 'migrate.c', 'nv2080_event.c', 'nv2080_method.c',
        'policy.c', 'pushbuf.c', 'resman.c', 'resserve.c', 'script.c', 'session_rows.c'),
  dependencies: [command, features])

# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-diagnose',
  files('examination.c', 'gsp.c', 'gsp_rpc.c', 'gsp_windows.c', 'health.c', 'overview.c', 'record.c',
        'selftest.c', 'vgpu.c', 'xid.c', 'xid_context.c'),
  dependencies: [command, features])

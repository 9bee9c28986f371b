# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-diagnose',
  files('gsp.c', 'gsp_rpc.c', 'gsp_windows.c', 'health.c', 'record.c', 'selftest.c', 'vgpu.c',
        'vgpu_survey.c', 'xid.c', 'xid_context.c', 'xid_events.c', 'xid_summary.c'),
  dependencies: [command, features])

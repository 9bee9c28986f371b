# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-monitor',
  files('cudasw_list.c', 'cudasw_run.c', 'energy.c', 'engine.c', 'gpu.c',
        'metered_run.c', 'nvlink.c', 'process.c', 'profile.c', 'profile_rows.c',
        'sample.c', 'top.c', 'topology.c', 'watch.c'),
  dependencies: [command, features])

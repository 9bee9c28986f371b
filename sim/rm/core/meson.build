# SPDX-License-Identifier: MIT
sim_rm_core_library = static_library('sim-rm-core',
  files('file.c', 'firmware.c', 'injection.c', 'locks.c', 'object.c', 'open.c', 'os_events.c',
        'ranges.c', 'values.c'),
  dependencies: sim_supervisor)
sim_rm_core = declare_dependency(link_with: sim_rm_core_library,
  dependencies: sim_supervisor)

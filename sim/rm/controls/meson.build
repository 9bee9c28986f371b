# SPDX-License-Identifier: MIT
sim_rm_controls_library = static_library('sim-rm-controls',
  files('accounting.c', 'board.c', 'bus.c', 'bus_info.c', 'channels.c', 'client.c', 'control.c',
        'ecc.c', 'engines.c', 'firmware.c', 'gpu.c', 'memory.c', 'nvlink.c', 'page_tables.c',
        'processes.c', 'profiler.c', 'registers.c', 'sensors.c', 'settings.c', 'surface.c',
        'vgpu_guest.c'),
  dependencies: sim_rm_work)
sim_rm_controls = declare_dependency(link_with: sim_rm_controls_library,
  dependencies: sim_rm_work)

# SPDX-License-Identifier: MIT
sim_host_library = static_library('sim-host',
  files('driver.c', 'firmware.c', 'hindrances.c', 'host.c', 'libraries.c', 'module.c', 'pci.c',
        'pci_writes.c', 'power.c', 'processes.c', 'reset_methods.c', 'tree.c', 'vgpu.c'),
  dependencies: sim_change)
sim_host = declare_dependency(link_with: sim_host_library,
  dependencies: sim_change)

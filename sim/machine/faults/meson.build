# SPDX-License-Identifier: MIT
sim_faults_library = static_library('sim-faults',
  files('calls.c', 'cuda.c', 'driver.c', 'faults.c', 'gpu.c', 'links.c', 'log.c', 'page.c',
        'processes.c', 'refresh.c', 'spec.c'),
  dependencies: sim_host)
sim_faults = declare_dependency(link_with: sim_faults_library,
  dependencies: sim_host)

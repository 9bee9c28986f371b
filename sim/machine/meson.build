# SPDX-License-Identifier: MIT
# All that a process needs to read the machine of its run.
sim_machine_reader_sources = files('attach.c', 'condition.c', 'cuda_processes.c', 'garble.c',
  'links.c', 'locks.c', 'processes.c', 'readings.c', 'settings.c', 'wake.c')

sim_machine_library = static_library('sim-machine',
  sim_machine_reader_sources,
  files('chips.c', 'classes.c', 'drivers.c', 'failure.c', 'kernel_log.c', 'rm_errors.c'),
  dependencies: [base, threads])
sim_machine = declare_dependency(link_with: sim_machine_library,
  dependencies: [base, threads])

subdir('change')
subdir('host')
subdir('faults')
subdir('create')

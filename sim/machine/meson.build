# SPDX-License-Identifier: MIT
expat = libraries['expat']

# All that a process needs to read the machine of its run.
sim_machine_reader_sources = files('attach.c', 'condition.c', 'cuda_processes.c', 'garble.c',
  'processes.c',
  'readings.c')

sim_machine_library = static_library('sim-machine',
  sim_machine_reader_sources,
  files('fault_cuda.c', 'libraries_cuda.c'),
  files('builtin.c', 'chips.c', 'fault_processes.c', 'fault_spec.c', 'faults.c', 'host.c',
        'host_driver.c', 'host_pci.c', 'host_processes.c', 'kernel_log.c', 'libraries.c',
        'machine.c', 'power.c', 'rm_errors.c', 'smi_file.c', 'smi_machine.c', 'smi_values.c',
        'builtin_h100.c', 'fault_calls.c', 'fault_driver.c', 'fault_gpu.c', 'module.c',
        'guests.c', 'host_firmware.c', 'host_vgpu.c',
        'tree.c'),
  dependencies: [base, expat, threads])
sim_machine = declare_dependency(link_with: sim_machine_library, dependencies: [base, expat, threads])

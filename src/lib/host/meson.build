# SPDX-License-Identifier: MIT
host_library = static_library('host',
  files('aside.c', 'cgroup.c', 'cuda_process.c', 'display.c', 'files.c', 'firmware.c',
        'kernel_log.c', 'memory_room.c', 'module.c', 'pci.c', 'pci_reset.c', 'pods.c', 'process.c',
        'process_stat.c', 'slurm.c', 'state_folder.c', 'vfio.c', 'vgpu.c'),
  c_args: library_args,
  dependencies: base)
host = declare_dependency(link_with: host_library, dependencies: base)

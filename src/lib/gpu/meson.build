# SPDX-License-Identifier: MIT
gpu_library = static_library('gpu',
  files('chip.c', 'encoder_profile.c', 'engine.c', 'gsp.c', 'inventory.c', 'labels.c',
        'labels/rm_labels.c', 'mig.c',
        'nvlink.c', 'process.c', 'rpc_dump.c', 'rpc_profiler.c', 'rpc_tally.c', 'selector.c',
        'thermal.c', 'use_ring.c', 'users.c', 'users_nvml.c', 'vgpu_guests.c', 'visible_devices.c'),
  c_args: library_args,
  dependencies: [vendor, protobuf])
gpu = declare_dependency(link_with: gpu_library, dependencies: [vendor, protobuf])

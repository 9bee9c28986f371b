# SPDX-License-Identifier: MIT
sim_rm_objects_library = static_library('sim-rm-objects',
  files('channel.c', 'confidential.c', 'device.c', 'engine_objects.c', 'engines.c', 'events.c',
        'group.c', 'mapping.c', 'mapping_gpu.c', 'memory.c', 'mig.c', 'page_tables.c', 'space.c',
        'storage.c', 'windows.c'),
  dependencies: sim_rm_page)
sim_rm_objects = declare_dependency(link_with: sim_rm_objects_library,
  dependencies: sim_rm_page)

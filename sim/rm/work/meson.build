# SPDX-License-Identifier: MIT
sim_rm_work_library = static_library('sim-rm-work',
  files('access.c', 'compute.c', 'copy.c', 'doorbell.c', 'host.c', 'recovery.c', 'userd.c',
        'work.c'),
  dependencies: sim_rm_objects)
sim_rm_work = declare_dependency(link_with: sim_rm_work_library,
  dependencies: sim_rm_objects)

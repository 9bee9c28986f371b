# SPDX-License-Identifier: MIT
sim_supervisor_library = static_library('sim-supervisor',
  files('attributes.c', 'caller.c', 'calls.c', 'command.c', 'filter.c', 'kmsg.c', 'listing.c', 'lookups.c',
        'nodes.c', 'paths.c', 'pollable.c', 'stats.c', 'supervisor.c'),
  dependencies: sim_host)
sim_supervisor = declare_dependency(link_with: sim_supervisor_library,
  dependencies: sim_host)

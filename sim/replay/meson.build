# SPDX-License-Identifier: MIT
sim_replay_library = static_library('sim-replay',
  files('cards.c', 'controls.c', 'counters.c', 'driver.c', 'entries.c', 'escapes.c', 'host.c',
        'index_lists.c', 'load.c', 'mappings.c', 'nvml.c', 'nvml_shapes.c', 'objects.c', 'page.c',
        'params.c', 'request.c', 'state.c', 'timeline.c'),
  dependencies: [sim_supervisor, recording])
sim_replay = declare_dependency(link_with: sim_replay_library,
  dependencies: [sim_supervisor, recording])

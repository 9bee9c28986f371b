# SPDX-License-Identifier: MIT
reset_library = static_library('reset',
  files('checks.c', 'peers.c', 'persistence.c', 'reset.c', 'state.c', 'steps.c', 'supervise.c'),
  dependencies: settings)
reset = declare_dependency(link_with: reset_library, dependencies: settings)

# SPDX-License-Identifier: MIT
gsp_library = static_library('gsp',
  files('history_poll.c', 'profiling.c'),
  dependencies: runtime)
gsp = declare_dependency(link_with: gsp_library, dependencies: runtime)

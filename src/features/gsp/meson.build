# SPDX-License-Identifier: MIT
gsp_library = static_library('gsp',
  files('profiling.c', 'rpc_watch.c'),
  dependencies: runtime)
gsp = declare_dependency(link_with: gsp_library, dependencies: runtime)

# SPDX-License-Identifier: MIT
profile_library = static_library('profile',
  files('busy.c', 'collector.c', 'feed.c', 'table.c', 'totals.c', 'trace_file.c'),
  dependencies: core)
profile = declare_dependency(link_with: profile_library, dependencies: core)

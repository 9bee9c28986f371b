# SPDX-License-Identifier: MIT
lists_library = static_library('lists',
  files('accounting.c', 'activity.c', 'ecc_places.c', 'link_list.c', 'retired_pages.c', 'samples.c',
    'supported_clocks.c'),
  c_args: library_args,
  dependencies: telemetry)
lists = declare_dependency(link_with: lists_library, dependencies: telemetry)

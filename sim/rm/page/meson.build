# SPDX-License-Identifier: MIT
sim_rm_page_library = static_library('sim-rm-page',
  files('encodings.c', 'layout.c', 'page.c', 'sections.c'),
  dependencies: sim_rm_core)
sim_rm_page = declare_dependency(link_with: sim_rm_page_library,
  dependencies: sim_rm_core)

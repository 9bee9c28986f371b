# SPDX-License-Identifier: MIT
mig_change_library = static_library('mig-change',
  files('layout.c', 'placement.c', 'plan.c', 'profile_list.c', 'session.c', 'step.c',
        'transaction.c'),
  dependencies: settings)
mig_change = declare_dependency(link_with: mig_change_library, dependencies: settings)

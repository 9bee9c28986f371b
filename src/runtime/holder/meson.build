# SPDX-License-Identifier: MIT
holder_library = static_library('holder',
  files('holder_link.c', 'holder_state.c', 'policy_lock.c', 'wire.c'),
  dependencies: [worker, report])
holder = declare_dependency(link_with: holder_library, dependencies: [worker, report])

# SPDX-License-Identifier: MIT
holder_library = static_library('holder',
  files('client.c', 'holder.c', 'holder_aside.c', 'holder_call.c', 'holder_link.c',
        'holder_state.c', 'logout.c', 'loss.c', 'operations.c', 'policy_lock.c', 'policy_undo.c',
        'wire.c'),
  dependencies: worker)
holder = declare_dependency(link_with: holder_library, dependencies: worker)

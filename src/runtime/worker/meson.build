# SPDX-License-Identifier: MIT
worker_library = static_library('worker',
  files('caller.c', 'calls.c', 'capture.c', 'start_up_pages.c', 'targets.c', 'wakeup.c',
        'worker.c', 'worker_call.c'),
  dependencies: core)
worker = declare_dependency(link_with: worker_library, dependencies: core)

# SPDX-License-Identifier: MIT
worker_library = static_library('worker',
  files('calls.c', 'capture.c', 'worker_call.c', 'wakeup.c', 'worker.c'),
  dependencies: core)
worker = declare_dependency(link_with: worker_library, dependencies: core)

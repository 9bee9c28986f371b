# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-settings', files('mig.c', 'gpu_set.c'),
  dependencies: [command, features])

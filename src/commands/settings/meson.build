# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-settings', files('gpu_set.c', 'mig.c', 'reset.c'),
  dependencies: [command, features])

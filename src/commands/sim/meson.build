# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-sim',
  files('sim.c'),
  dependencies: [command, features])

# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-fleet',
  files('fleet.c', 'relay.c', 'serve.c'),
  dependencies: [command, features])

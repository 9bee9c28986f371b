# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-disk',
  files('vram.c', has_disk ? 'vram_handlers.c' : 'vram_absent.c'),
  dependencies: [command, features])

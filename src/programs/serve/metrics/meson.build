# SPDX-License-Identifier: MIT
serve_libraries += static_library('serve-metrics',
  files('dcgm.c', 'exposition.c', 'metrics.c'),
  dependencies: serve_dependencies)

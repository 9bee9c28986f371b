# SPDX-License-Identifier: MIT
serve_libraries += static_library('serve-http',
  files('access.c', 'address.c', 'connections.c', 'http.c', 'openapi.c', 'rest.c'),
  dependencies: serve_dependencies)

# SPDX-License-Identifier: MIT
helpers += shared_module('rmtool-push',
  files('influx.c', 'module.c', 'otlp.c', 'otlp_settings.c', 'post.c', 'sender.c',
        '../metrics/exposition.c'),
  dependencies: [commands, push_curl, libraries['zlib']],
  kwargs: serve_module)

# SPDX-License-Identifier: MIT
shared_module('rmtool-push',
  files('influx.c', 'module.c', 'otlp.c', 'otlp_settings.c', 'post.c', 'queue.c', 'sender.c',
        '../protobuf/wire.c'),
  dependencies: [commands, libcurl, libraries['zlib']],
  kwargs: serve_module,
  install_dir: helper_dir / 'src/programs/serve/push')

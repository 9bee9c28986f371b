# SPDX-License-Identifier: MIT
helpers += shared_module('rmtool-grpc',
  files('call.c', 'connection.c', 'messages.c', 'module.c', 'schema.c', 'transport.c',
        '../http/address.c'),
  dependencies: [commands, nghttp2, gnutls],
  kwargs: serve_module)

custom_target('rmtool.proto',
  output: 'rmtool.proto',
  command: executable('describe', 'describe.c', 'schema.c', dependencies: commands),
  capture: true,
  install: true,
  install_dir: get_option('datadir') / 'rmtool')

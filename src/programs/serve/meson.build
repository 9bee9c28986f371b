# SPDX-License-Identifier: MIT
serve_dependencies = [commands, microhttpd, libraries['json-c']]
serve_libraries = [static_library('serve',
  files('commands.c', 'jobs.c', 'log.c', 'main.c', 'modules.c', 'observations.c',
        'remote.c', 'runner.c', 'samplers.c', 'server.c', 'stream.c', 'watchdog.c', 'window.c',
        'xid_counts.c'),
  dependencies: serve_dependencies)]
subdir('http')
subdir('metrics')
serve = declare_dependency(link_with: serve_libraries, dependencies: serve_dependencies)
helpers += executable('rmtool-serve',
  link_whole: serve_libraries,
  dependencies: serve,
  kwargs: helper)
install_data('../../../deploy/systemd/rmtool-serve.service', install_dir: 'lib/systemd/system')
install_data('../../../deploy/prometheus/alerts.yml', '../../../deploy/grafana/dashboard.json',
  install_dir: get_option('datadir') / 'rmtool')

serve_module = helper + {
  'name_prefix': '',
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / 'module.map',
  'link_depends': files('module.map'),
}
if push_curl.found()
  subdir('push')
endif
if has_grpc
  subdir('grpc')
endif

# SPDX-License-Identifier: MIT
vram_library = static_library('vram',
  files('backend_opencl.c', 'backend_rm.c', 'client.c', 'compact.c', 'endpoint.c', 'mover.c',
        'range_lock.c', 'server.c', 'settings.c', 'slots.c', 'store.c'),
  dependencies: worker)
vram = declare_dependency(link_with: vram_library, dependencies: worker)

disk_plugin = shared_module('nbdkit-rmvram-plugin', 'plugin.c', 'swap.c',
  name_prefix: '',
  dependencies: vram,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  install: true,
  install_dir: plugin_dir)
build_links += [
  'libexec/rmtool' / relative_paths['HELPERS_TO_PLUGINS'] / 'nbdkit-rmvram-plugin.so',
  disk_plugin.full_path()]

install_data('../../../deploy/swap/rmtool-swap', install_dir: get_option('bindir'))
install_data('../../../deploy/swap/rmtool-swap.service',
  '../../../deploy/swap/rmtool-swap-sleep.service',
  install_dir: 'lib/systemd/system')

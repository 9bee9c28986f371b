# SPDX-License-Identifier: MIT
api_library = static_library('api',
  files('gpu.c', 'info.c', 'nvml.c', 'sampler.c'),
  dependencies: [telemetry, objects])

# A sampler thread that is stuck in the driver may outlive dlclose(), hence nodelete.
shared_rmtool = shared_library('rmtool',
  link_whole: [api_library, objects_library],
  dependencies: [telemetry, objects],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
              '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  version: '1.0.0',
  install: true)
librmtool = declare_dependency(link_with: shared_rmtool,
  include_directories: include_directories('../../../include'))
install_headers('../../../include/rmtool.h')
import('pkgconfig').generate(name: 'rmtool', libraries: ['-L${libdir}', '-lrmtool'],
  description: 'Readings from NVIDIA GPUs, straight from the kernel driver')

build_links += [meson.current_build_dir() / relative_paths['LIBDIR_TO_HELPERS'], 'libexec/rmtool']

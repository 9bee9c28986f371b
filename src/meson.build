# SPDX-License-Identifier: MIT
subdir('lib')
subdir('runtime')
subdir('features')
subdir('command')
subdir('commands')
subdir('programs')

# A sampler thread that is stuck in the driver may outlive dlclose(), hence nodelete.
shared_rmtool = shared_library('rmtool',
  link_whole: [api_library, objects_library],
  dependencies: core,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'lib/api/exports.map',
              '-Wl,-z,nodelete'],
  link_depends: 'lib/api/exports.map',
  version: meson.project_version(),
  soversion: 0,
  install: true)
librmtool = declare_dependency(link_with: shared_rmtool,
  include_directories: include_directories('../include'))
install_headers('../include/rmtool.h')
import('pkgconfig').generate(name: 'rmtool', libraries: ['-L${libdir}', '-lrmtool'],
  description: 'Readings from NVIDIA GPUs, straight from the kernel driver')

# All that abi/ knows, for raw controls. It is twice the size of rmtool itself.
shared_module('rmtool-controls',
  custom_target('control-tables',
    output: 'control_tables.c',
    depfile: 'control_tables.d',
    command: [abi_tables, '--symbol', 'control_tables', '--output', '@OUTPUT@',
              '--depfile', '@DEPFILE@']),
  name_prefix: '',
  include_directories: includes,
  # It is only data, but packaging tools take a library without libc for a mistake.
  link_args: '-Wl,--no-as-needed',
  install: true,
  install_dir: helper_dir / 'src')

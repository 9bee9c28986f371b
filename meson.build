# SPDX-License-Identifier: MIT
project('rmtool', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized',
                    'b_ndebug=if-release'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DRMTOOL_VERSION="@0@"'.format(meson.project_version()),
  '-ffunction-sections', '-fdata-sections',
  '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wno-missing-field-initializers',
  # A field_set is a vector, whose calling convention never crosses the library's interface.
  '-Wno-psabi',
  language: 'c')
if host_machine.cpu_family() != 'x86_64'
  # As on x86-64, where most tests run.
  add_project_arguments('-fsigned-char', language: 'c')
endif
add_project_link_arguments('-Wl,--gc-sections', language: 'c')

includes = include_directories('.', 'include', 'src')
threads = dependency('threads')
dl = cc.find_library('dl', required: false)
# A GPU host that builds the hardware kit's source may lack pkg-config.
libraries = {}
foreach package, name : {'expat': 'expat', 'json-c': 'json-c', 'smartcols': 'smartcols', 'zlib': 'z'}
  library = dependency(package, method: 'pkg-config', required: false)
  libraries += {package: library.found() ? library : cc.find_library(name)}
endforeach
python = find_program('python3')
# Programs that rmtool executes sit below this folder as they do below the build folder.
helper_dir = get_option('libexecdir') / 'rmtool'

# Add --symbol and --output, and --used-by to keep only the facts that some code names.
abi_tables = [python, '-B', files('tools/abi/tables.py'),
              '--abi', meson.project_source_root() / 'abi']

subdir('src')
executable('rmtool', cli_main, dependencies: cli, install: true)
executable('example-watch', 'examples/watch.c', dependencies: librmtool)
executable('example-copy', 'examples/copy.c', dependencies: librmtool)
executable('example-cuda-work', 'examples/cuda_work.c', dependencies: dl)
subdir('sim')
subdir('bench')
subdir('tests')

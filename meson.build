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
python = find_program('python3')
# A GPU host that builds the hardware kit's source may lack pkg-config.
libraries = {}
foreach package, name : {'expat': 'expat', 'json-c': 'json-c', 'smartcols': 'smartcols', 'zlib': 'z'}
  library = dependency(package, method: 'pkg-config', required: false)
  required = package == 'expat' ? get_option('simulator') : true
  libraries += {package: library.found() ? library : cc.find_library(name, required: required)}
endforeach

# The optional parts; see meson_options.txt.
ncurses = dependency('ncursesw', method: 'pkg-config', required: get_option('top'))
inih = cc.find_library('inih', has_headers: 'ini.h', required: get_option('policy'))
microhttpd = dependency('libmicrohttpd', method: 'pkg-config', version: '>=0.9.71',
  required: get_option('server'))
push_option = get_option('push').require(microhttpd.found(), error_message: 'it needs the server')
grpc_option = get_option('grpc').require(microhttpd.found(), error_message: 'it needs the server')
push_curl = dependency('libcurl', method: 'pkg-config', version: '>=7.66', required: push_option)
nghttp2 = dependency('libnghttp2', method: 'pkg-config', required: grpc_option)
gnutls = dependency('gnutls', method: 'pkg-config', required: grpc_option)
fleet_curl = dependency('libcurl', method: 'pkg-config', version: '>=7.62',
  required: get_option('fleet'))
has_grpc = nghttp2.found() and gnutls.found()
has_disk = true
foreach header : ['CL/cl.h', 'libnbd.h', 'nbdkit-plugin.h']
  has_disk = has_disk and cc.has_header(header, prefix: '#define NBDKIT_API_VERSION 2',
    required: get_option('disk'))
endforeach
has_simulator = get_option('simulator').allowed() and libraries['expat'].found()
has_manuals = get_option('manuals').require(meson.can_run_host_binaries(),
  error_message: 'they come from running a program, so the cross file needs an exe_wrapper').allowed()
summary({'top': ncurses.found(), 'policy': inih.found(), 'server': microhttpd.found(),
         'push': push_curl.found(), 'grpc': has_grpc, 'fleet': fleet_curl.found(),
         'disk': has_disk, 'simulator': has_simulator, 'manuals': has_manuals},
  section: 'Optional parts', bool_yn: true)

# Parts are found by relative paths (src/lib/base/parts.h), so that an installed tree can be moved.
helper_dir = get_option('libexecdir') / 'rmtool'
helper = {'install': true, 'install_dir': helper_dir}
plugin_dir = get_option('libdir') / 'nbdkit/plugins'
relative_paths = {}
foreach name, ends : {'BINDIR_TO_HELPERS': [get_option('bindir'), helper_dir],
                      'LIBDIR_TO_HELPERS': [get_option('libdir'), helper_dir],
                      'HELPERS_TO_PLUGINS': [helper_dir, plugin_dir]}
  relative_paths += {name: run_command(python, '-c',
    'import os, sys; print(os.path.relpath(sys.argv[2], sys.argv[1]))',
    get_option('prefix') / ends[0], get_option('prefix') / ends[1], check: true).stdout().strip()}
endforeach
# Each target that is installed in helper_dir is added here.
helpers = []
# Pairs of a symbolic link in the build folder and its target, which give it those relative paths.
build_links = []

# Add --symbol and --output, and --used-by to keep only the facts that some code names.
abi_tables = [python, '-B', files('tools/abi/tables.py'),
              '--abi', meson.project_source_root() / 'abi']

subdir('src')
executable('example-watch', 'examples/watch.c', dependencies: librmtool)
executable('example-copy', 'examples/copy.c', dependencies: librmtool)
executable('example-cuda-work', 'examples/cuda_work.c', dependencies: dl)
if has_simulator
  subdir('sim')
endif
subdir('bench')
subdir('tests')

foreach target : helpers
  build_links += ['libexec/rmtool' / import('fs').name(target.full_path()), target.full_path()]
endforeach
custom_target('build-links',
  input: rmtool,
  output: 'rmtool',
  command: [python, '-B', files('tools/link_build.py'), '@OUTPUT@', '@INPUT@', build_links],
  build_by_default: true)

# SPDX-License-Identifier: MIT
# CUPTI keeps its callbacks until the process ends, hence nodelete.
helpers += shared_module('rmtool-cudatrace',
  'flush_thread.c', 'inject.c', 'launches.c', 'objects.c', 'records.c', 'region.c', 'search.c',
  dependencies: [base, threads, dl],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
              '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  kwargs: helper)

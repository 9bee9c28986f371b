# SPDX-License-Identifier: MIT
subdir('cli')
subdir('cudatrace')

# top and the server are left out where their libraries' headers are missing.
ncurses = dependency('ncursesw', method: 'pkg-config', required: false)
if ncurses.found()
  subdir('top')
endif
microhttpd = dependency('libmicrohttpd', method: 'pkg-config', version: '>=0.9.71', required: false)
if microhttpd.found()
  subdir('serve')
endif

# The manuals come from running the command table, which a cross build does through its exe_wrapper.
if meson.can_run_host_binaries()
  subdir('manual')
else
  message('No man pages or completions: the cross file names no exe_wrapper')
endif

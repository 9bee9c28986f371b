# SPDX-License-Identifier: MIT
subdir('cli')
subdir('cudatrace')
if ncurses.found()
  subdir('top')
endif
if microhttpd.found()
  subdir('serve')
endif
if has_manuals
  subdir('manual')
endif

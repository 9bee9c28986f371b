# SPDX-License-Identifier: MIT
subdir('programs')
subdir('unit')
if microhttpd.found() and inih.found() and has_simulator
  subdir('fuzz')
endif

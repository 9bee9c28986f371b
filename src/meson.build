# SPDX-License-Identifier: MIT
subdir('lib')
subdir('runtime')
subdir('features')
subdir('command')
subdir('commands')
subdir('programs')

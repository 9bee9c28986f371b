# SPDX-License-Identifier: MIT
handler_libraries = []
subdir('monitor')
subdir('drive')
subdir('diagnose')
subdir('settings')
subdir('smi')
subdir('disk')
subdir('fleet')
subdir('sim')

commands = declare_dependency(link_with: handler_libraries, dependencies: [command, features])

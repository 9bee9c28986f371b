# SPDX-License-Identifier: MIT
subdir('report')
subdir('worker')
subdir('monitor')
subdir('holder')
subdir('aside')

runtime = declare_dependency(dependencies: [report, monitor, holder, aside])

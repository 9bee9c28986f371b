# SPDX-License-Identifier: MIT
future_driver = custom_target('future-driver',
  output: 'future_driver.json',
  depfile: 'future_driver.d',
  env: {'PYTHONPATH': meson.project_source_root() / 'tools/abi'},
  command: [python, '-B', files('future_driver.py'), '--output', '@OUTPUT@',
            '--depfile', '@DEPFILE@'])

# Every fact is kept: a control that is not modelled still has its size and privilege checked.
sim_abi_tables = custom_target('sim-abi-tables',
  output: 'sim_abi_tables.c',
  depfile: 'sim_abi_tables.d',
  command: abi_tables + ['--also', future_driver, '--symbol', 'sim_abi_tables',
                         '--output', '@OUTPUT@', '--depfile', '@DEPFILE@'])

subdir('core')
subdir('page')
subdir('objects')
subdir('work')
subdir('controls')

sim_rm_library = static_library('sim-rm',
  sim_abi_tables,
  files('alloc.c', 'close.c', 'driver.c', 'escapes.c', 'nvproxy.c', 'nvproxy_lists.c', 'stop.c',
        'uvm.c'),
  dependencies: sim_rm_controls)
sim_rm = declare_dependency(link_with: sim_rm_library,
  dependencies: sim_rm_controls)

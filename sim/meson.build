# SPDX-License-Identifier: MIT
subdir('machine')
subdir('supervisor')
subdir('rm')
subdir('replay')
subdir('vendor')

simulator = declare_dependency(dependencies: [sim_rm, sim_replay, sim_faults, sim_create])

helpers += executable('rmtool-sim', 'main.c', 'run.c',
  dependencies: simulator, install: true, install_dir: helper_dir)
build_links += ['sim/stand-ins', 'sim/vendor']

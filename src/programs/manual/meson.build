# SPDX-License-Identifier: MIT
command_table = custom_target('command-table',
  output: 'commands.json',
  command: executable('describe-commands', 'describe.c', dependencies: cli),
  capture: true)

manual_tools = meson.project_source_root() / 'tools'
man_templates = ['rmtool.1.in']
if has_disk
  man_templates += ['nbdkit-rmvram-plugin.1.in', 'rmtool-swap.1.in']
endif
# A folder, since only the table knows the pages' names.
custom_target('man-pages',
  input: [command_table, man_templates],
  output: 'man1',
  command: [python, '-B', files(manual_tools / 'man_pages.py'), '--into', '@OUTPUT@', '@INPUT@'],
  depend_files: manual_tools / 'command_table.py',
  install: true,
  install_dir: get_option('mandir'))

foreach shell, place : {'bash': ['rmtool', 'bash-completion/completions'],
                        'zsh': ['_rmtool', 'zsh/site-functions'],
                        'fish': ['rmtool.fish', 'fish/vendor_completions.d']}
  custom_target(shell + '-completion',
    input: [command_table, 'completion.@0@.in'.format(shell)],
    output: place[0],
    command: [python, '-B', files(manual_tools / 'completions.py'), shell, '@INPUT@'],
    depend_files: manual_tools / 'command_table.py',
    capture: true,
    install: true,
    install_dir: get_option('datadir') / place[1])
endforeach

helpers += executable('rmtool-top',
  files('canvas.c', 'gpu_panel.c', 'help_panel.c', 'main.c', 'overview.c', 'process_panel.c',
        'signal_prompt.c'),
  dependencies: [commands, ncurses],
  kwargs: helper)

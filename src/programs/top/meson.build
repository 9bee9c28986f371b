helpers += executable('rmtool-top',
  files('canvas.c', 'gpu_panel.c', 'main.c', 'overview.c', 'process_panel.c'),
  dependencies: [commands, ncurses],
  kwargs: helper)

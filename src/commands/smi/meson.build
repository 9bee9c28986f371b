# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-smi',
  files(
    'smi.c',
    'smi_columns.c',
    'smi_csv.c',
    'smi_gpus.c',
    'smi_options.c',
    'smi_output.c',
    'smi_processes.c',
    'smi_spelling.c',
    'smi_topology.c',
    'smi_words.c',
  ),
  dependencies: [command, features])

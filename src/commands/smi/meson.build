# SPDX-License-Identifier: MIT
handler_libraries += static_library('commands-smi',
  files('smi.c', 'smi_columns.c', 'smi_csv.c', 'smi_gpus.c', 'smi_processes.c', 'smi_topology.c'),
  dependencies: [command, features])

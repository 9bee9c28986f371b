# SPDX-License-Identifier: MIT
sim_create_library = static_library('sim-create',
  files('builtin.c', 'builtin_h100.c', 'create.c', 'details.c', 'devices.c', 'guests.c',
        'identifiers.c', 'instances.c', 'smi_fabric.c', 'smi_file.c', 'smi_forms.c', 'smi_labels.c',
        'smi_lists.c', 'smi_machine.c', 'smi_mig.c', 'smi_rows.c', 'smi_text.c', 'smi_values.c'),
  dependencies: [sim_host, libraries['expat']])
sim_create = declare_dependency(link_with: sim_create_library,
  dependencies: [sim_host, libraries['expat']])

# SPDX-License-Identifier: MIT
mig_library = static_library('mig',
  files('devices.c'),
  c_args: library_args,
  dependencies: gpu)
mig = declare_dependency(link_with: mig_library, dependencies: gpu)

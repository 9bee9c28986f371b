# SPDX-License-Identifier: MIT
# The stand-in NVML makes these changes too, in its caller's process.
sim_change_sources = files('mig.c', 'mig_profiles.c', 'reset.c', 'steps.c')

sim_change_library = static_library('sim-change', sim_change_sources, dependencies: sim_machine)
sim_change = declare_dependency(link_with: sim_change_library,
  dependencies: sim_machine)

# SPDX-License-Identifier: MIT
settings_library = static_library('settings', files('change.c', 'nvml_session.c'),
  dependencies: runtime)
settings = declare_dependency(link_with: settings_library, dependencies: runtime)

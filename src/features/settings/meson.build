# SPDX-License-Identifier: MIT
settings_library = static_library('settings',
  files('advice.c', 'change.c', 'checks.c', 'lifetime.c', 'nvml_session.c', 'settings.c', 'steps.c',
    'values.c'),
  dependencies: runtime)
settings = declare_dependency(link_with: settings_library, dependencies: runtime)

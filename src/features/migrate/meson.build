# SPDX-License-Identifier: MIT
migrate_library = static_library('migrate',
  files('checkpoint_call.c', 'checks.c', 'journal.c', 'migrate.c', 'reach.c', 'reservation.c',
        'steps.c'),
  dependencies: [runtime, profile])
migrate = declare_dependency(link_with: migrate_library, dependencies: [runtime, profile])

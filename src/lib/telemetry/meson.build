# SPDX-License-Identifier: MIT
telemetry_library = static_library('telemetry',
  files('clock_reasons.c', 'control_health.c', 'controls.c', 'details/control_details.c',
        'details/nvml_details.c', 'details/nvml_labels.c', 'nvml_feed.c', 'nvml_health.c',
        'nvml_rule.c', 'nvml_source.c', 'page.c', 'page_layout.c', 'page_map.c', 'page_open.c',
        'page_proof.c', 'reading.c', 'reading_store.c', 'rise.c', 'rm_feed.c',
        'rm_source.c', 'schedule.c', 'sized_reading.c', 'statuses.c', 'throughput.c', 'view.c'),
  c_args: library_args,
  dependencies: gpu)
telemetry = declare_dependency(link_with: telemetry_library, dependencies: gpu)

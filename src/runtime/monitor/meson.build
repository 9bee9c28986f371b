# SPDX-License-Identifier: MIT
monitor_library = static_library('monitor',
  files('energy_meter.c', 'link_question.c', 'monitor.c', 'pid_name_cache.c', 'process_list.c',
        'process_table.c', 'question.c', 'sampler_pool.c', 'topology.c', 'user_poll.c', 'user_watch.c',
        'version_check.c', 'wait.c'),
  dependencies: worker)
monitor = declare_dependency(link_with: monitor_library, dependencies: worker)

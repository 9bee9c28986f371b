# SPDX-License-Identifier: MIT
monitor_library = static_library('monitor',
  files('sampler_pool.c', 'pid_name_cache.c', 'user_poll.c', 'user_watch.c'),
  dependencies: worker)
monitor = declare_dependency(link_with: monitor_library, dependencies: worker)

# SPDX-License-Identifier: MIT
api_library = static_library('api',
  files('gpu.c', 'info.c', 'nvml.c', 'sampler.c'),
  dependencies: [telemetry, objects])

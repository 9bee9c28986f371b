# SPDX-License-Identifier: MIT
executable('rmtool-bench', 'allocations.c', 'main.c', 'programs.c', 'readings.c', 'work.c',
  'latency.c', 'tracing.c', '../src/features/selftest/cuda_job.c', '../src/lib/vendor/cuda.c',
  '../src/runtime/worker/capture.c',
  dependencies: [base, librmtool])
executable('empty', 'empty.c')
# A cross build may see the header, but lack the library.
libnbd = cc.find_library('nbd', required: false)
if has_disk and libnbd.found()
  executable('rmtool-bench-nbd', 'nbd.c', dependencies: [base, threads, libnbd])
endif
if microhttpd.found()
  executable('rmtool-serve-static', 'frozen_metrics.c',
    dependencies: serve,
    link_args: ['-Wl,--wrap=metrics_render', '-Wl,--wrap=metrics_free'])
endif

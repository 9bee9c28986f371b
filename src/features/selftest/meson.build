# SPDX-License-Identifier: MIT
selftest_library = static_library('selftest',
  files('active.c', 'basics.c', 'check.c', 'comparison.c', 'controls.c', 'cuda_job.c',
        'cuda_trace.c', 'firmware.c', 'page.c', 'vendor_libraries.c', 'vendor_tools.c'),
  dependencies: [gsp, profile])
selftest = declare_dependency(link_with: selftest_library, dependencies: [gsp, profile])

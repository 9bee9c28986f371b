# SPDX-License-Identifier: MIT
# Programs that pytest drives.
executable('report-probe', 'report_probe.c', dependencies: report)
executable('pci-probe', 'pci_probe.c', '../../src/lib/host/files.c', '../../src/lib/host/pci.c',
  link_args: ['-Wl,--wrap=host_read,--wrap=host_read_number,--wrap=host_resolve',
              '-Wl,--wrap=host_list,--wrap=host_access'],
  dependencies: base)
executable('cuda-probe', 'cuda_probe.c', '../../src/features/selftest/cuda_job.c',
  '../../src/lib/vendor/cuda.c',
  '../../src/programs/cudatrace/region.c', '../../src/programs/cudatrace/search.c', dependencies: [base, threads])
executable('interface-probe', 'interface_probe.c', dependencies: commands)
executable('library-probe', 'library_probe.c', dependencies: librmtool)
executable('fork-probe', 'fork_probe.c', dependencies: librmtool)
executable('drive-probe', 'drive_probe.c', dependencies: librmtool)
executable('bandwidth-probe', 'bandwidth_probe.c', dependencies: core)
if has_disk
  shared_module('opencl-trap', 'opencl_trap.c', name_prefix: '', dependencies: dl,
    override_options: 'b_sanitize=none')
endif
shared_module('asan-first', 'asan_first.c', link_args: '-Wl,-z,initfirst')
shared_module('starve', 'starve.c', name_prefix: '', override_options: 'b_sanitize=none')

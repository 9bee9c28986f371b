# SPDX-License-Identifier: MIT
subdir('gsp')
subdir('profile')
subdir('migrate')
subdir('policy')
subdir('settings')
subdir('mig')
subdir('reset')
subdir('xid')
subdir('vgpu')
subdir('fleet')
subdir('record')
subdir('selftest')
vram = []
if has_disk
  subdir('vram')
endif

features = declare_dependency(dependencies: [mig_change, migrate, policy, record, reset, selftest,
                                             settings, vgpu, vram, xid])

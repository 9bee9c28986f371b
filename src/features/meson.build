# SPDX-License-Identifier: MIT
subdir('gsp')
subdir('profile')
subdir('migrate')
subdir('policy')
subdir('fleet')
subdir('record')
subdir('selftest')
# The disk is left out where its headers are missing.
has_disk = cc.has_header('CL/cl.h') and cc.has_header('libnbd.h') and cc.has_header(
  'nbdkit-plugin.h', prefix: '#define NBDKIT_API_VERSION 2')
vram = []
if has_disk
  subdir('vram')
endif

features = declare_dependency(dependencies: [migrate, policy, record, selftest, vram])

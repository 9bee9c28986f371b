# SPDX-License-Identifier: MIT
xid_library = static_library('xid', files('events.c', 'summary.c'), dependencies: worker)
xid = declare_dependency(link_with: xid_library, dependencies: worker)

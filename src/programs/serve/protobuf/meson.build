# SPDX-License-Identifier: MIT
protobuf = declare_dependency(link_with: static_library('protobuf', 'wire.c', dependencies: base))

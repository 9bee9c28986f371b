# SPDX-License-Identifier: MIT
protobuf_library = static_library('protobuf', 'wire.c', c_args: library_args, dependencies: base)
protobuf = declare_dependency(link_with: protobuf_library, dependencies: base)

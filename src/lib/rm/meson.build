# SPDX-License-Identifier: MIT
# The tables keep only the facts that the source quotes, so any edit may change them.
rm_tables = custom_target('rm-tables',
  output: 'rm_tables.c',
  build_always_stale: true,
  command: [abi_tables, '--used-by', meson.project_source_root() / 'src', '--symbol', 'rm_tables',
            '--output', '@OUTPUT@'])

rm_library = static_library('rm', rm_tables,
  files('administrator.c', 'device.c', 'drain.c', 'driver.c', 'object.c', 'persistence.c',
        'status.c'),
  c_args: library_args,
  dependencies: [host, threads])
rm = declare_dependency(link_with: rm_library, dependencies: [host, threads])

# SPDX-License-Identifier: MIT
cli_library = static_library('cli', files('help.c'), dependencies: commands)
cli = declare_dependency(link_with: cli_library, dependencies: commands)
rmtool = executable('rmtool', 'main.c', dependencies: cli, install: true)
build_links += [meson.current_build_dir() / relative_paths['BINDIR_TO_HELPERS'], 'libexec/rmtool']

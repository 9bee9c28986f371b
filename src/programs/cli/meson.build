# SPDX-License-Identifier: MIT
cli_library = static_library('cli', files('help.c'), dependencies: commands)
cli = declare_dependency(link_with: cli_library, dependencies: commands)
cli_main = files('main.c')

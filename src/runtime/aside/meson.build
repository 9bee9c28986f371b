# SPDX-License-Identifier: MIT
aside_library = static_library('aside', files('openers.c', 'step_aside.c'), dependencies: holder)
aside = declare_dependency(link_with: aside_library, dependencies: holder)

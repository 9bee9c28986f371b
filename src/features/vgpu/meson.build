# SPDX-License-Identifier: MIT
vgpu_library = static_library('vgpu', files('survey.c'), dependencies: worker)
vgpu = declare_dependency(link_with: vgpu_library, dependencies: worker)

// SPDX-License-Identifier: MIT
/* The controls that a vGPU guest lacks. */
#pragma once

#include "sim/rm/controls/control.h"

/* Refuses what only the host's firmware could answer. */
drv_status drv_vgpu_check_control(const struct drv_call *call, struct drv_route route);

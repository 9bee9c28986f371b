// SPDX-License-Identifier: MIT
/* The ioctl entry of RM's nodes. */
#pragma once

#include "sim/rm/core/call.h"

/* Returns 0, a negative errno or SIM_HELD. */
int drv_ioctl(struct drv_call *call, uint32_t request, uint64_t argument);

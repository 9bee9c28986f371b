// SPDX-License-Identifier: MIT
/* Which GPUs NVLink joins. */
#pragma once

#include "sim/machine/gpu.h"

/* Whether active NVLinks join two GPUs, directly or through switches. */
bool drv_nvlink_connects(const struct sim_gpu *a, const struct sim_gpu *b);

// SPDX-License-Identifier: MIT
/* The guests of the built-in vGPU host. */
#pragma once

#include "sim/machine/gpu.h"

/* Gives a GPU its guests, on SR-IOV functions or else on mediated devices. */
void sim_add_guests(struct sim_gpu *gpu, bool sr_iov);

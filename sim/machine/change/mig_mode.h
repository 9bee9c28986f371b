// SPDX-License-Identifier: MIT
/* How a GPU takes a request to turn MIG on or off. */
#pragma once

#include "sim/machine/gpu.h"

/* Ampere stores the mode on the board. For later GPUs the module keeps it (gpu_mgr.c). */
static inline bool sim_mig_needs_reset(const struct sim_gpu *gpu)
{
	return gpu->chip.architecture < SIM_HOPPER;
}

/* Turning MIG on turns accounting off (kernel_mig_manager.c). */
static inline void sim_mig_request(struct sim_gpu *gpu, bool on)
{
	gpu->mig.pending_enabled = on;
	if (sim_mig_needs_reset(gpu))
		return;
	gpu->mig.enabled = on;
	if (on)
		gpu->settings.accounting = 0;
}

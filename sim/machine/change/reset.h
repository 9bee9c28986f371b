// SPDX-License-Identifier: MIT
/* What a GPU and its driver forget at a restart and at a reset. */
#pragma once

#include "sim/machine/machine.h"

/* Ends whatever held the GPU, and drops what the driver kept in memory about it. */
void sim_gpu_restart(struct sim_machine *machine, struct sim_gpu *gpu);
/* Restarts the GPU, applies what was pending, and cures what a reset cures. */
void sim_gpu_reset(struct sim_machine *machine, struct sim_gpu *gpu);

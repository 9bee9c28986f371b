// SPDX-License-Identifier: MIT
/* The GPU instances of a new machine. */
#pragma once

#include "sim/machine/machine.h"

/* Works out the GPU instances, and the profiles and placements, from the GPU's MIG devices. */
void sim_complete_instances(const struct sim_machine *machine, struct sim_gpu *gpu);

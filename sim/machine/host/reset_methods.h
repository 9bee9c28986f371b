// SPDX-License-Identifier: MIT
/* The ways in which Linux can reset a GPU. */
#pragma once

#include "sim/machine/host/tree.h"

/* Writes `reset_method` in the cursor's folder. */
void host_write_reset_methods(struct sim_tree *tree, const struct sim_gpu *gpu);
/* Whether one of the methods in `reset_method` works now. */
bool host_can_reset(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Whether the method that Linux would use resets the whole bus. */
bool host_resets_bus(const struct sim_machine *machine, const struct sim_gpu *gpu);
/* Returns the digit of the reset method with that name, or 0 if the GPU cannot use it. */
int host_reset_method_named(const struct sim_machine *machine, const struct sim_gpu *gpu,
			    const char *name, size_t length);

// SPDX-License-Identifier: MIT
/* Applying faults, and listing their kinds. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"

struct sim_fault_help {
	const char *usage, *summary;
};

/* Applies a fault such as "lost:gpu=2" to the state, the host tree and the library directory. */
int sim_fault_apply(struct sim_machine *machine, const char *spec, struct rmt_error *err);
/* Describes the kind of fault at a position. Past the last kind, `usage` is NULL. */
struct sim_fault_help sim_fault_help(size_t position);

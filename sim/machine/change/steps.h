// SPDX-License-Identifier: MIT
/* What the faults that name a call do to a function of NVML, or to a write to sysfs. */
#pragma once

#include "sim/machine/machine.h"

/* As the name in a fault, this stands for every call that changes a GPU. */
#define SIM_ANY_CHANGE "changes"

/* The fate of one call. All zeros let it run as usual. */
struct sim_step {
	int code; /* what it returns in place of success, or 0 */
	bool skipped; /* it has no effect */
	const struct sim_call_fault *delay; /* which may make it wait first */
	uint64_t began_ns;
};

/* Whether the function of NVML, or the file in sysfs, changes a GPU. */
bool sim_call_changes(const char *call);
/*
 * Counts a call, and adds to `step` what the faults do to it. A call on a GPU comes here twice:
 * first with NULL, for the faults that name no GPU.
 */
void sim_step_begin(struct sim_machine *machine, const char *call, const struct sim_gpu *gpu,
		    struct sim_step *step);
/* Whether the call still has to wait. */
bool sim_step_waits(const struct sim_step *step);

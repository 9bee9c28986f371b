// SPDX-License-Identifier: MIT
/* A number that the simulated machine may lack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A number that the machine may lack: SIM_NA stands for "N/A". Missing text is empty. */
typedef int64_t sim_value;
#define SIM_NA INT64_MIN
/* Two more gaps, which only NVML tells from SIM_NA. */
#define SIM_DENIED (SIM_NA + 1)
#define SIM_DEPRECATED (SIM_NA + 2)

static inline bool sim_has(sim_value value)
{
	return value > SIM_DEPRECATED;
}

static inline int64_t sim_or(sim_value value, int64_t fallback)
{
	return sim_has(value) ? value : fallback;
}

/* Lowers a value to a fault's limit. A limit of 0 means that there is none. */
static inline sim_value sim_at_most(sim_value value, int64_t limit)
{
	return limit && value > limit ? limit : value;
}

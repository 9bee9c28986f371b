// SPDX-License-Identifier: MIT
/* What `profile` gathers, for its summary. */
#pragma once

#include "commands/monitor/metered_run.h"
#include "features/profile/busy.h"
#include "features/profile/collector.h"
#include "features/profile/totals.h"

struct gpu_work {
	uint64_t count;
	struct totals totals;
	struct busy busy;
};

struct gpu_profile {
	const struct gpu *gpu; /* NULL for work whose GPU is not known */
	const struct energy_meter *meter; /* NULL if it was not sampled */
	struct gpu_work *work; /* NULL if it had none */
};

extern const struct field profile_fields[];

/* Adds one GPU's summary of the time `run`, naming at most `top` kernels and as many gaps. */
void add_profile_rows(struct invocation *call, const struct gpu_profile *profile, struct span run,
		      size_t top);
void add_dropped_row(struct invocation *call, const struct collector *collector);

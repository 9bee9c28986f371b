// SPDX-License-Identifier: MIT
/* Finds the GPUs whose samplers have stopped working, which readings show only by growing old. */
#pragma once

#include "runtime/monitor/sampler_pool.h"

struct watched_source {
	uint32_t heartbeats;
	int64_t due; /* when it counts as stalled without another sign of life */
};

/* Zero it whenever the sampler pool is started anew. */
struct watchdog {
	struct watched_source rm[RMT_MAX_GPUS], nvml[RMT_MAX_GPUS];
	uint32_t stalled; /* a bit for each GPU slot */
};

void watchdog_update(struct watchdog *watchdog, const struct sampler_pool *pool, int64_t now);

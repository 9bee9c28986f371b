// SPDX-License-Identifier: MIT
/* Tells which GPUs' samplers have stopped working, which their readings show only by growing old.
 */
#pragma once

#include "runtime/monitor/sampler_pool.h"

struct watched_source {
	uint32_t heartbeats;
	int64_t due; /* when it counts as stalled without another sign of life */
};

/* Zero it for each new crew. */
struct watchdog {
	struct watched_source rm[RMT_MAX_GPUS], nvml[RMT_MAX_GPUS];
	uint32_t stalled; /* a bit for each station */
};

void watchdog_update(struct watchdog *watchdog, const struct sampler_pool *pool, int64_t now);

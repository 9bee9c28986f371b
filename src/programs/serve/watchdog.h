// SPDX-License-Identifier: MIT
/* Finds the GPUs whose samplers have stopped working, which readings show only by growing old. */
#pragma once

#include "runtime/monitor/monitor.h"

struct watched_source {
	uint32_t heartbeats;
	int64_t due; /* when it counts as stalled without another sign of life */
};

/* Zero it whenever the monitor is started anew. */
struct watchdog {
	struct watched_source rm[RMT_MAX_GPUS], nvml[RMT_MAX_GPUS];
	uint32_t stalled; /* a bit for each GPU slot */
};

/* Sets `stalled` from the workers' heartbeats. The monitor must be running. */
void watchdog_update(struct watchdog *watchdog, const struct monitor *monitor, int64_t now);

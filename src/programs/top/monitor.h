// SPDX-License-Identifier: MIT
/* All that the screen shows. Workers gather it, and after the start no call here waits. */
#pragma once

#include "command/targets.h"
#include "lib/health/node.h"
#include "runtime/monitor/user_watch.h"

enum plot {
	PLOT_UTILIZATION,
	PLOT_MEMORY,
	PLOT_POWER,
	PLOT_COUNT
};

enum {
	PLOT_LENGTH = 256,
	NO_PERCENT = -1,
};

struct watched_gpu {
	struct view view;
	struct finding health;
	bool is_starting, is_resting;
	int8_t history[PLOT_COUNT][PLOT_LENGTH]; /* percent, the latest first */
};

/* Start it zeroed. */
struct monitor {
	struct targets targets;
	struct sampler_pool pool;
	bool is_simulated;
	size_t gpu_count;
	struct watched_gpu gpus[RMT_MAX_GPUS];
	struct user_watch users;
	struct node node;
	struct finding host_health;
};

/* Finds the GPUs, which takes at most the deadline, and starts the workers. */
enum rmt_status monitor_start(struct monitor *monitor, struct invocation *call,
			      struct rmt_error *err);
/* Takes in what the workers have found. On a tick, the plots move on. */
void monitor_update(struct monitor *monitor, int64_t now, bool is_tick);
/* Also after a failure. */
void monitor_free(struct monitor *monitor);

/* NO_PERCENT where the GPU does not tell. */
int plot_percent(const struct rmt_reading *reading, enum plot plot);

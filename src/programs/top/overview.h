// SPDX-License-Identifier: MIT
/* All that the screen shows: the latest snapshot of the monitor, and the history for the plots. */
#pragma once

#include "commands/monitor/watch.h"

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
	const struct view *view;
	struct finding health;
	const struct mig_devices *mig; /* NULL if MIG is off, or its devices are not known */
	int8_t history[PLOT_COUNT][PLOT_LENGTH]; /* percent, the latest first */
};

struct overview {
	struct watch watch;
	bool is_simulated;
	struct view views[RMT_MAX_GPUS];
	struct watched_gpu gpus[RMT_MAX_GPUS];
	struct finding host_health;
};

/* Finds the GPUs and starts the monitor. Close that afterwards, even after a failure. */
enum rmt_status overview_open(struct overview *overview, struct invocation *call,
			      struct rmt_error *err);
/* Takes a new snapshot, without waiting for any GPU. On a tick, the plots move on by a column. */
void overview_update(struct overview *overview, bool is_tick);

/* Returns the reading's value for that plot, or NO_PERCENT if the GPU does not give it. */
int plot_percent(const struct rmt_reading *reading, enum plot plot);

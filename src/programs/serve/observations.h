// SPDX-License-Identifier: MIT
/* The main thread gathers what the samplers have found, and any thread may read it. */
#pragma once

#include "programs/serve/jobs.h"
#include "programs/serve/metrics/exposition.h"
#include "programs/serve/snapshot.h"
#include "programs/serve/window.h"

enum {
	WINDOW_COUNT = 5
};

extern const enum rmt_field window_fields[WINDOW_COUNT];

/* What only /metrics shows of a GPU. */
struct gpu_record {
	struct label_list labels, description, dcgm_labels, health_labels;
	bool has_said_gaps;
	uint32_t earlier_read_errors; /* from before the monitor was last restarted */
	struct window windows[WINDOW_COUNT];
	struct job_book jobs;
};

struct observations {
	int64_t taken; /* monotonic */
	bool is_released;
	struct snapshot snapshot;
	struct label_list host_health_labels;
	struct gpu_record records[RMT_MAX_GPUS];
};

/* Opens the monitor. The GPUs are found on the first tick. */
enum rmt_status observations_start(struct rmt_error *err);
/*
 * Does the main thread's work, and returns when it is next due. Pass `has_news` after a signal, as
 * when a worker has ended.
 */
int64_t observations_tick(int64_t now, bool has_news);
/* Whether the first readings are there, or overdue. */
bool observations_have_settled(void);
/* Closes all GPUs if `is_released`, and otherwise takes them back. */
void observations_release(bool is_released);
void observations_stop(void);

/* Locks the observations, from any thread. Unlock them soon, since the main thread waits. */
const struct observations *observations_lock(void);
void observations_unlock(void);
/* Returns false if the main thread has stalled, so that all observations are old. */
bool observations_are_fresh(const struct observations *observations);
/* Copies the latest snapshot. If the observations are not fresh, all its readings are gaps. */
void observations_take_snapshot(struct snapshot *out);

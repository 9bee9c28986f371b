// SPDX-License-Identifier: MIT
/* The processes on a monitor's GPUs, kept fresh by its workers. No call here waits. */
#pragma once

#include "lib/telemetry/feed.h"
#include "runtime/monitor/process_table.h"

struct user_watch {
	struct process_table table;
	bool knows[RMT_MAX_GPUS]; /* by slot: whether that GPU's processes are in the table */

	const struct reading_store *store;
	struct user_post *posts; /* shared with the workers; one for each slot */
	struct worker_call running_query, answered_query; /* to NVML, for what RM cannot tell */
	bool withholds_nvml; /* an earlier worker is still stuck in it */
	int64_t next_nvml_query;
	uint32_t changes_seen;
};

/* Prepares to follow the processes on the store's GPUs. Call it before their workers start. */
enum rmt_status user_watch_open(struct user_watch *watch, const struct reading_store *store,
				unsigned extras, struct rmt_error *err);
/* Renews one GPU's list. It is the poll hook of that GPU's worker, with the watch as context. */
void user_watch_poll(void *context, size_t slot, const struct rm_source *source, bool is_new);
/* Returns whether processes have come or gone since the last update. */
bool user_watch_has_news(const struct user_watch *watch);
/* Fills `table` and `knows` from the workers' latest lists, and asks for the missing names. */
void user_watch_update(struct user_watch *watch, int64_t now);
/*
 * Returns a GPU's MIG devices as NVML told them in the last few seconds, or NULL if MIG is off or
 * they are unknown. They are valid until the next update.
 */
const struct mig_devices *user_watch_mig_devices(const struct user_watch *watch, size_t slot);
/* Frees the watch and leaves it empty. Safe after user_watch_open() has failed. */
void user_watch_close(struct user_watch *watch);

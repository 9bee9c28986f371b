// SPDX-License-Identifier: MIT
/* The processes on a crew's GPUs, kept fresh by its workers. No call here waits. */
#pragma once

#include "lib/gpu/users.h"
#include "runtime/monitor/pid_name_cache.h"
#include "runtime/monitor/sampler_pool.h"

struct task {
	int gpu; /* its index */
	struct gpu_user user;
	const struct host_process *process;
};

struct user_watch {
	size_t task_count;
	struct task *tasks; /* by GPU; the caller may reorder them */
	bool knows[RMT_MAX_GPUS]; /* by station: whether its processes are among them */
	enum pid_namespace namespace;

	const struct reading_store *store;
	struct pid_name_cache pid_names;
	struct user_post *posts; /* shared; one for each station */
	struct worker_call nvml_query;
	int64_t next_nvml_query;
	uint32_t changes_seen;
};

/* Takes a zeroed watch, and a crew whose board is set up but that has not started. */
enum rmt_status user_watch_start(struct user_watch *watch, struct sampler_pool *pool,
				 struct rmt_error *err);
/* Whether processes have come or gone since the last update. */
bool user_watch_has_news(const struct user_watch *watch);
void user_watch_update(struct user_watch *watch, int64_t now);
/* Also after a failure. Leaves it zeroed. */
void user_watch_free(struct user_watch *watch);

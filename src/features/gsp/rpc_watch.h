// SPDX-License-Identifier: MIT
/*
 * Follows the RPC histories of some GPUs. Each has a worker that keeps it open, since opening makes
 * calls too. A GPU that fails once is not asked again.
 */
#pragma once

#include "lib/base/deadline.h"
#include "lib/gpu/rpc_tally.h"
#include "runtime/worker/worker.h"

struct rpc_follower {
	const struct gpu *gpu;
	struct rmt_error error;
	bool is_about_history; /* the error, and not about the GPU or its lack of a GSP */
	const struct rpc_summary *summary; /* of the last window; NULL after an error */
};

/* Start it zeroed, and set the members above `followers`, and each follower's GPU. */
struct rpc_watch {
	bool by_function;
	bool keeps_polling; /* there will be more than one window */
	int64_t window; /* how long each is to be */
	int64_t poll_period; /* the least time between two polls of a GPU within a window */
	size_t count;
	struct rpc_follower followers[RMT_MAX_GPUS];

	struct worker workers[RMT_MAX_GPUS];
	struct rpc_watch_memory *shared;
	bool has_collected;
};

enum rmt_status rpc_watch_start(struct rpc_watch *watch, int64_t deadline, int64_t start_deadline,
				struct rmt_error *err);
/* Ends the window and waits for its summaries. The first covers all that the history holds. */
void rpc_watch_collect(struct rpc_watch *watch);
/* False if a signal asked to stop. */
bool rpc_watch_sleep_until(struct rpc_watch *watch, int64_t until);
/* Also after a failure. */
void rpc_watch_free(struct rpc_watch *watch);

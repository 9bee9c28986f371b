// SPDX-License-Identifier: MIT
/* The workers that feed a monitor's store: one for each GPU, and one for NVML. */
#pragma once

#include "lib/telemetry/feed.h"
#include "runtime/worker/worker.h"

enum {
	NVML_WORKER = RMT_MAX_GPUS
};

struct sampler_pool {
	struct reading_store *store;
	struct poll_hook poll_hook;
	struct worker workers[RMT_MAX_GPUS + 1]; /* by slot, and then NVML_WORKER */
	struct retries retries[RMT_MAX_GPUS + 1]; /* when each may start again after it has died */
};

/* Starts a worker for each GPU that is not unreachable. Each runs `hook` on every turn. */
enum rmt_status sampler_pool_start(struct sampler_pool *pool, struct reading_store *store,
				   struct poll_hook hook, struct rmt_error *err);
/*
 * Replaces the workers that have died, but never a stuck one, and starts NVML's once it is needed.
 * Returns when the next retry is due, or NEVER.
 */
int64_t sampler_pool_tend(struct sampler_pool *pool);
/* Ends the workers, without waiting for those that are stuck. Safe after a failed start. */
void sampler_pool_stop(struct sampler_pool *pool);

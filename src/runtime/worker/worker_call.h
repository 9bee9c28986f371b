// SPDX-License-Identifier: MIT
/* One piece of work for each of some GPUs, each in a worker of its own, all at once. */
#pragma once

#include "lib/base/deadline.h"
#include "lib/rm/device.h"
#include "runtime/worker/worker.h"

/* What a job's function gets, in the worker. */
struct worker_call_args {
	const struct gpu *gpu; /* NULL for a job about the whole driver */
	const struct rm_device *device; /* NULL unless the job opens the GPU */
	const struct rm_start_watch *watch; /* for a job that opens it by itself */
	const void *context;
	void *result; /* zeroed; it must hold no pointers but those to static data */
};

struct worker_call_kind {
	enum rmt_status (*run)(const struct worker_call_args *call, struct rmt_error *err);
	size_t result_size;
	bool opens_gpu;
	bool lingers; /* its worker keeps what it has opened until worker_calls_free() */
};

struct worker_call {
	const struct gpu *gpu;
	struct rmt_error error; /* RMT_ERR_TIMEOUT if it was late */
	const void *result; /* NULL if it did not finish */
};

/* Start it zeroed, and set the first three members and each job's GPU. */
struct worker_calls {
	const struct worker_call_kind *kind;
	const void *context;
	size_t count;
	struct worker_call items[RMT_MAX_GPUS];

	struct worker workers[RMT_MAX_GPUS];
	struct worker_call_memory *shared;
};

/* Returns once each job has finished or is late. A failure is that of starting them at all. */
enum rmt_status worker_calls_run(struct worker_calls *calls, int64_t deadline,
				 int64_t start_deadline, struct rmt_error *err);
/* Also after a failure. The results go with it. */
void worker_calls_free(struct worker_calls *calls);

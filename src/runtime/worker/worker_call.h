// SPDX-License-Identifier: MIT
/*
 * Request and reply between the front and worker processes, for calls that may never return.
 * The front starts one worker, or one for each of several GPUs, and each runs a handler. The front
 * then waits until a deadline with worker_call_wait(), or never waits and uses worker_call_poll().
 *
 * Most handlers reply once, by returning. One that keeps something open between requests loops
 * over worker_reply() and worker_await_request() instead.
 */
#pragma once

#include "lib/base/deadline.h"
#include "lib/rm/device.h"
#include "runtime/worker/worker.h"

/* What a handler works with, in its worker. */
struct worker_call_args {
	const struct gpu *gpu; /* NULL unless there is a worker for each GPU */
	const struct rm_device *device; /* NULL unless the kind sets `opens_gpu` */
	const struct rm_start_watch *watch; /* for a handler that opens a GPU by itself */
	const void *context; /* what the front passed with the request */
	void *result; /* zeroed at first; its pointers may point only to static data */
};

struct worker_call_kind {
	enum rmt_status (*run)(const struct worker_call_args *args, struct rmt_error *err);
	size_t result_size;
	bool opens_gpu;
	/* The front waits for the worker's exit too, which frees all that the handler took. */
	bool awaits_exit;
	bool omits_advice; /* the message of a timeout ends with the call that hangs */
	/* Bytes of context that each request copies; with 0, the context is as at the fork. */
	size_t request_size;
	const char *title; /* names a worker without a GPU in traces; NULL for "driver" */
};

struct time_limits {
	int64_t answer;
	int64_t start; /* applies instead while a GPU starts or wakes */
};

#define DEFAULT_LIMITS ((struct time_limits){ DEFAULT_DEADLINE, DEFAULT_START_DEADLINE })
/* For a worker that a worker starts. It has no limit of its own, and dies with its parent. */
#define PARENTS_LIMITS ((struct time_limits){ NEVER / 2 })

/* The front's side. A zeroed one is idle, and so is one that has been freed. */
struct worker_call {
	struct worker_call_kind kind;
	struct exchange *exchange;
	bool is_per_gpu;
	uint32_t positions; /* a bit for each worker; a single worker is at position 0 */
	uint32_t replied; /* those that replied to the latest request in time */
	struct worker workers[RMT_MAX_GPUS];
};

/*
 * Starts one worker on its first request, and returns without waiting. Fails with RMT_ERR_BUSY
 * while an earlier worker of `call` is still there, so that a stuck call never gets a second.
 * After any other failure, `call` is idle.
 */
enum rmt_status worker_call_start(struct worker_call *call, const struct worker_call_kind *kind,
				  const void *context, struct time_limits limits,
				  struct rmt_error *err);
/* As worker_call_start(), with a worker for each of `gpus` whose bit is in `positions`. */
enum rmt_status worker_call_start_each(struct worker_call *call,
				       const struct worker_call_kind *kind, const void *context,
				       const struct gpu *gpus, uint32_t positions,
				       struct time_limits limits, struct rmt_error *err);
/* Sends the next request to workers that have replied. Those that were late are not asked again. */
void worker_call_ask(struct worker_call *call, const void *context, struct time_limits limits);
/* Waits until each worker has replied, has died or is late. */
void worker_call_wait(struct worker_call *call);
/* Starts one worker and waits for it. Returns the status of its reply, or why there is none. */
enum rmt_status worker_call_run(struct worker_call *call, const struct worker_call_kind *kind,
				const void *context, struct time_limits limits,
				struct rmt_error *err);

enum worker_call_state {
	CALL_IDLE,
	CALL_RUNNING,
	CALL_ENDED, /* returned once; the reply can be read until the next poll or start */
	CALL_LATE, /* returned once, when the worker is killed for passing its deadline */
	CALL_STUCK, /* the killed worker has not gone yet */
};

/* Tells how a single worker is doing, without waiting. */
enum worker_call_state worker_call_poll(struct worker_call *call, int64_t now);
/* Whether a worker was still there at the latest poll or wait. */
bool worker_call_is_busy(const struct worker_call *call);

/*
 * Returns a worker's result and stores its handler's error, which may be RMT_OK. If the worker died
 * or was late (RMT_ERR_TIMEOUT), it returns NULL and stores that. `position` must have a worker.
 */
const void *worker_call_reply(const struct worker_call *call, size_t position,
			      struct rmt_error *err);
/* Returns the result at a position, or NULL unless a handler ran there and succeeded. */
const void *worker_call_result(const struct worker_call *call, size_t position);
/*
 * Ends the workers and frees their results. Those that have replied get a moment to close their
 * GPUs, and the others are killed. Safe on an idle call, and after any failure.
 */
void worker_call_free(struct worker_call *call);

/* In a handler: replies with the result so far and `error`, which is NULL for success. */
void worker_reply(const struct worker_call_args *args, const struct rmt_error *error);

enum worker_request {
	REQUEST_NONE,
	REQUEST_WAITING,
	REQUEST_TO_END, /* the front has freed the call, and the handler should return */
};

/* In a handler that has replied: waits for the next request, at most until `until`. */
enum worker_request worker_await_request(const struct worker_call_args *args, int64_t until);
/* In a handler that makes progress: starts its deadline afresh. Fits a struct scan_progress. */
void worker_renew_deadline(const void *args);

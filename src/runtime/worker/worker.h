// SPDX-License-Identifier: MIT
/*
 * A call into a sick GPU can sleep unkillably, so all such calls are made by worker processes.
 * They hold none of the front's descriptors, answer through shared memory, and are never waited
 * for without a limit.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "runtime/worker/calls.h"

/* Returns zeroed memory that is shared with the workers started later, or NULL. */
void *shared_allocate(size_t size);
/* Frees what shared_allocate() returned. Accepts NULL. */
void shared_free(void *memory, size_t size);

/* One worker process. `pid` is 0 until it starts. For request and reply, see worker_call.h. */
struct worker {
	pid_t pid;
	struct running_calls *calls;
	bool has_ended;
	int wait_status;
	bool is_stuck; /* its owner has given up on it, so workers_finish() does not wait */
};

/* Forks a worker that calls `run`, and dies with its parent. `title` names it in traces. */
enum rmt_status worker_start(struct worker *worker, const char *title, void (*run)(void *context),
			     void *context, struct rmt_error *err);
/* Whether the worker has exited, in which case it is reaped. Never waits. */
bool worker_has_ended(struct worker *worker);
/* Whether a signal such as SIGSTOP has suspended the worker. */
bool worker_is_stopped(const struct worker *worker);
/* Describes how a worker ended before its work was done, as RMT_ERR_FAILED. */
enum rmt_status worker_explain_end(const struct worker *worker, struct rmt_error *err);
/* Adds to a timeout's message which call the worker is in, and what to do. */
void worker_explain_silence(const struct worker *worker, struct rmt_error *err);
/* Adds to a timeout's message only which call the worker is in. */
void worker_name_running_call(const struct worker *worker, struct rmt_error *err);
/* Gives the workers a moment to close their GPUs and exit, kills the rest, and zeroes the array. */
void workers_finish(struct worker *workers, size_t count);
/* Reaps the workers that workers_finish() has killed. Returns whether any is still there. */
bool workers_reap_killed(void);

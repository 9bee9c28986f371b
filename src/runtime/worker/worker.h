// SPDX-License-Identifier: MIT
/*
 * A call into a sick GPU can sleep unkillably, so all such calls are made by worker processes.
 * They hold none of the front's descriptors, answer through shared memory, and are never waited
 * for without a limit.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/base/eventcount.h"
#include "runtime/worker/calls.h"

/* Zeroed memory that later workers share, or NULL. */
void *shared_allocate(size_t size);
/* Accepts NULL. */
void shared_free(void *memory, size_t size);

/* Zeroed, it has not started. */
struct worker {
	pid_t pid;
	struct running_calls *calls;
	bool has_ended;
	int wait_status;
	bool is_stuck; /* set by its owner: then it is not worth waiting for */
};

enum rmt_status worker_start(struct worker *worker, const char *title, void (*run)(void *context),
			     void *context, struct rmt_error *err);
/* Never waits. */
bool worker_has_ended(struct worker *worker);
/* By a signal, until another lets it go on. */
bool worker_is_stopped(const struct worker *worker);
/* For one that ended before its work was done. */
enum rmt_status worker_explain_end(const struct worker *worker, struct rmt_error *err);
/* Adds to a timeout's message which call the worker is in, and what to do. */
void worker_explain_silence(const struct worker *worker, struct rmt_error *err);
/* Gives them a moment to close their GPUs, kills the rest, and zeroes them. */
void workers_finish(struct worker *workers, size_t count);

// SPDX-License-Identifier: MIT
/* Tells from outside whether a thread or process is late. Both structs work in shared memory. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/eventcount.h"

#define DEFAULT_DEADLINE (2 * SECOND)
#define DEFAULT_START_DEADLINE (20 * SECOND)
#define NEVER INT64_MAX

struct deadlines {
	int64_t answer, start;
	int64_t stuck; /* a call that takes this long is no wait for one of RM's locks */
	bool times_each_step; /* the steps towards a first answer do not share one deadline */
	/* For all first answers. A GPU that starts holds RM's lock, so its start moves this on. */
	_Atomic int64_t first_due;
};

/* Zeroed, it waits for a first answer. */
struct stopwatch {
	_Atomic int64_t due;
	_Atomic bool starting;
};

void deadlines_begin(struct deadlines *deadlines, int64_t answer, int64_t start);
/*
 * A GPU's start blocks the opening of every other, and may never end. So this waits a moment
 * while GPUs that already run have yet to answer.
 */
void deadlines_defer_start(const struct deadlines *deadlines, struct eventcount *eventcount,
			   bool (*another_goes_first)(const void *context), const void *context);

/* Before calls that may hang. */
void stopwatch_run(struct stopwatch *watch, const struct deadlines *deadlines);
/* The same for a step towards a first answer: all such steps share one deadline. */
void stopwatch_run_first(struct stopwatch *watch, const struct deadlines *deadlines);
/* Before and after a GPU starts. */
void stopwatch_starting(struct stopwatch *watch, struct deadlines *deadlines, bool starting);
void stopwatch_stop(struct stopwatch *watch);

/* NEVER while it is stopped. */
int64_t stopwatch_due(const struct stopwatch *watch, const struct deadlines *deadlines);
/* Until when a first answer is worth waiting for. */
int64_t stopwatch_first_due(const struct stopwatch *watch, const struct deadlines *deadlines);
/* Since when it has been waiting for an answer; NEVER while it is stopped. */
int64_t stopwatch_began(const struct stopwatch *watch, const struct deadlines *deadlines);
/* RMT_ERR_TIMEOUT: "WHO did not answer within 2 s". */
void stopwatch_explain(const struct stopwatch *watch, const struct deadlines *deadlines,
		       const char *who, struct rmt_error *err);

/* When to try again after failures. Zeroed, it allows a try at once. */
struct retries {
	int64_t pause, next;
};

/* The pause doubles from 1 s to 16 s, and starts afresh after a try that lasted longer than that.
 */
void retries_postpone(struct retries *retries, int64_t now);

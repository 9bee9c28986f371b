// SPDX-License-Identifier: MIT
/* Tells from outside whether a thread or process is late. Both structs work in shared memory. */
#pragma once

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
	/*
	 * When all first answers are due. A GPU that starts holds RM's lock, so a start extends it.
	 */
	_Atomic int64_t first_due;
};

/* Times one thread's or process's calls. A zeroed stopwatch is waiting for a first answer. */
struct stopwatch {
	_Atomic int64_t due;
	_Atomic bool starting;
};

/* Sets how long a call and a GPU's start may take. The time for first answers runs from now. */
void deadlines_begin(struct deadlines *deadlines, int64_t answer, int64_t start);
/*
 * Call it before starting a GPU, which blocks the opening of every other and may never end. It
 * waits a moment while `another_goes_first` says that a running GPU has yet to answer.
 */
void deadlines_defer_start(const struct deadlines *deadlines, struct eventcount *eventcount,
			   bool (*another_goes_first)(const void *context), const void *context);

/* Gives the calls that follow one `answer` deadline from now. */
void stopwatch_run(struct stopwatch *watch, const struct deadlines *deadlines);
/* Times a step towards a first answer. All such steps together are due at `first_due`. */
void stopwatch_run_first(struct stopwatch *watch, const struct deadlines *deadlines);
/* Call it with true before a GPU starts, for the longer deadline, and with false afterwards. */
void stopwatch_starting(struct stopwatch *watch, struct deadlines *deadlines, bool starting);
void stopwatch_stop(struct stopwatch *watch);

/* Returns when the running call is due, or NEVER while the stopwatch is stopped. */
int64_t stopwatch_due(const struct stopwatch *watch, const struct deadlines *deadlines);
/* Until when a first answer is worth waiting for. */
int64_t stopwatch_first_due(const struct stopwatch *watch, const struct deadlines *deadlines);
/* Returns when the running call began, or NEVER while the stopwatch is stopped. */
int64_t stopwatch_began(const struct stopwatch *watch, const struct deadlines *deadlines);
/* Sets `err` to RMT_ERR_TIMEOUT, with a message such as "WHO did not answer within 2 s". */
void stopwatch_explain(const struct stopwatch *watch, const struct deadlines *deadlines,
		       const char *who, struct rmt_error *err);

/* When to try again after failures. Zeroed, it allows a try at once. */
struct retries {
	int64_t pause, next;
};

/*
 * Sets the time of the next try after a failure. The pause doubles from 1 s to 16 s, and goes back
 * to 1 s after a try that lasted longer than 16 s.
 */
void retries_postpone(struct retries *retries, int64_t now);

// SPDX-License-Identifier: MIT
#include "lib/base/deadline.h"

#include "lib/base/util.h"
#include "lib/base/value.h"

#define LONGEST_PAUSE (16 * SECOND)

/* A call that begins just before the deadline gets this long, so that it is not taken for hung. */
static int64_t last_chance(const struct deadlines *deadlines)
{
	return deadlines->answer / 8;
}

void deadlines_begin(struct deadlines *deadlines, int64_t answer, int64_t start)
{
	deadlines->answer = answer;
	deadlines->start = start;
	/* RM holds its locks longest while a GPU starts or shuts down. */
	deadlines->stuck = MAX(answer, start);
	deadlines->first_due = clock_now() + answer;
}

void deadlines_defer_start(const struct deadlines *deadlines, struct eventcount *eventcount,
			   bool (*another_goes_first)(const void *context), const void *context)
{
	int64_t until = clock_now() + MIN(deadlines->answer, deadlines->start) / 4;
	for (;;) {
		uint32_t signals = eventcount_read(eventcount);
		if (!another_goes_first(context) || clock_now() >= until)
			return;
		eventcount_wait(eventcount, signals, until);
	}
}

void stopwatch_run(struct stopwatch *watch, const struct deadlines *deadlines)
{
	watch->due = clock_now() + deadlines->answer;
}

void stopwatch_run_first(struct stopwatch *watch, const struct deadlines *deadlines)
{
	int64_t now = clock_now();
	int64_t first_due = deadlines->first_due;
	if (now > first_due || deadlines->times_each_step)
		stopwatch_run(watch, deadlines);
	else
		watch->due =
			now + last_chance(deadlines) > first_due ? now + last_chance(deadlines) : 0;
}

void stopwatch_starting(struct stopwatch *watch, struct deadlines *deadlines, bool starting)
{
	int64_t now = clock_now();
	if (starting) {
		watch->starting = true;
		watch->due = now + deadlines->start;
		return;
	}
	int64_t due = deadlines->first_due;
	while (due < now + deadlines->answer &&
	       !atomic_compare_exchange_weak(&deadlines->first_due, &due, now + deadlines->answer))
		continue;
	watch->due = 0;
	watch->starting = false;
}

void stopwatch_stop(struct stopwatch *watch)
{
	watch->due = NEVER;
	watch->starting = false;
}

int64_t stopwatch_due(const struct stopwatch *watch, const struct deadlines *deadlines)
{
	int64_t due = watch->due;
	return due ? due : deadlines->first_due;
}

int64_t stopwatch_first_due(const struct stopwatch *watch, const struct deadlines *deadlines)
{
	bool starting = watch->starting;
	int64_t due = stopwatch_due(watch, deadlines);
	int64_t first_due = deadlines->first_due;
	bool counts = due != NEVER && (starting || due <= first_due + last_chance(deadlines));
	return counts ? MAX(due, first_due) : first_due;
}

int64_t stopwatch_began(const struct stopwatch *watch, const struct deadlines *deadlines)
{
	int64_t due = stopwatch_due(watch, deadlines);
	return due == NEVER ? NEVER : due - deadlines->answer;
}

void stopwatch_explain(const struct stopwatch *watch, const struct deadlines *deadlines,
		       const char *who, struct rmt_error *err)
{
	bool starting = watch->starting;
	error_set(err, RMT_ERR_TIMEOUT, "%s did not %s within %s", who,
		  starting ? "start" : "answer",
		  duration_text(starting ? deadlines->start : deadlines->answer).text);
}

void retries_postpone(struct retries *retries, int64_t now)
{
	bool is_afresh = !retries->pause || now - retries->next > LONGEST_PAUSE;
	retries->pause = is_afresh ? SECOND : MIN(2 * retries->pause, LONGEST_PAUSE);
	retries->next = now + retries->pause;
}

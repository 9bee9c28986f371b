// SPDX-License-Identifier: MIT
/* The front waits on an eventcount, which Ctrl-C and the exit of a worker also signal. */
#pragma once

#include <stdbool.h>

#include "lib/base/eventcount.h"

/* From now on SIGINT and SIGTERM ask for a clean stop, and a second one ends the process. */
void wakeup_catch_interrupts(void);
/*
 * From now on SIGINT, SIGTERM and SIGHUP only ask for a clean stop, however often they come. It is
 * for a change that must not be left half made, and whose every step has a deadline.
 */
void wakeup_defer_interrupts(void);
/* From now on a stdout that has lost its reader also asks for a clean stop. */
void wakeup_when_unread(void);
/* Undoes the three calls above, for a script's next command. */
void wakeup_end_stream(void);
/* Whether a signal or an unread stdout has asked for a clean stop. */
bool wakeup_was_interrupted(void);
/* Catches SIGCHLD. If it were inherited as ignored, the exit statuses of workers would be lost. */
void wakeup_catch_exits(void);
/*
 * Chooses the eventcount that interrupts and exits signal. Call it before eventcount_read(), and
 * again with NULL before the eventcount's memory is freed.
 */
void wakeup_use(struct eventcount *eventcount);
/* Waits as eventcount_wait() does, and prints the calls that workers have traced meanwhile. */
void wakeup_wait(struct eventcount *eventcount, uint32_t seen, int64_t until);
/* Ends the current wakeup_wait(). It is meant for signal handlers. */
void wakeup_now(void);
/* Sleeps until `time`. Returns false, and at once, if a clean stop is asked for. */
bool wakeup_sleep_until(int64_t time);

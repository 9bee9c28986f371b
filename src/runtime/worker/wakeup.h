// SPDX-License-Identifier: MIT
/* How the front process waits: on a bell, which signals and ending workers also ring. */
#pragma once

#include <stdbool.h>

#include "lib/base/eventcount.h"

/* From now on SIGINT and SIGTERM ask for a clean stop, and a second one ends the process. */
void wakeup_catch_interrupts(void);
/* From now on, a stdout that nobody reads any more counts as such a signal. */
void wakeup_when_unread(void);
/* Undoes both of these, for the next command of a script. */
void wakeup_end_stream(void);
bool wakeup_was_interrupted(void);
/* Call before noting the bell's count, and with NULL before its memory goes. */
void wakeup_use(struct eventcount *eventcount);
/* As eventcount_wait(), and prints what workers have traced meanwhile. */
void wakeup_wait(struct eventcount *eventcount, uint32_t rings, int64_t until);

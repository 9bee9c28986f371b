// SPDX-License-Identifier: MIT
/*
 * Wakes threads or processes that share memory, with no descriptor and no lock. To miss nothing:
 * note the count, look at the state, and only then wait for the count to change.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"

struct eventcount {
	_Atomic uint32_t count;
};

static inline uint32_t eventcount_read(const struct eventcount *eventcount)
{
	return atomic_load(&eventcount->count);
}

/* Adds one to the count and wakes every waiter. Safe in a signal handler. */
static inline void eventcount_signal(struct eventcount *eventcount)
{
	atomic_fetch_add(&eventcount->count, 1);
	syscall(SYS_futex, &eventcount->count, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Sleeps until the count differs from `count`, a signal arrives, or the time is `until`. */
static inline void eventcount_wait(struct eventcount *eventcount, uint32_t count, int64_t until)
{
	struct timespec time = clock_timespec(until);
	syscall(SYS_futex, &eventcount->count, FUTEX_WAIT_BITSET, count, &time, NULL,
		FUTEX_BITSET_MATCH_ANY);
}

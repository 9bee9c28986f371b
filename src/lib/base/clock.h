// SPDX-License-Identifier: MIT
/* Times and durations are signed nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

static inline int64_t clock_read(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline int64_t clock_wall(void)
{
	return clock_read(CLOCK_REALTIME);
}

static inline struct timespec clock_timespec(int64_t time)
{
	if (time < 0)
		time = 0;
	return (struct timespec){ .tv_sec = time / SECOND, .tv_nsec = time % SECOND };
}

/* Returns early if a signal arrives. */
static inline void clock_sleep_until(int64_t time)
{
	struct timespec until = clock_timespec(time);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

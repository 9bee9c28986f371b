// SPDX-License-Identifier: MIT
/* How much the links' error counters have risen lately. A count alone may be years old. */
#pragma once

#include "lib/telemetry/reading.h"

#define LINK_ERROR_FIELDS (FIELD(PCIE_REPLAYS) | FIELDS(PCIE_CORRECTED_ERRORS, NVLINK_ERRORS))
#define RISE_WINDOW (60 * SECOND)

enum {
	LINK_COUNTERS = 4,
	RISE_MARKS = 7,
};

struct rise {
	int64_t count;
	int64_t duration; /* 0 until the counter has been read twice; at most about RISE_WINDOW */
};

struct rises {
	struct rise of[LINK_COUNTERS]; /* by link_counter() */
	bool are_watched; /* a single verdict should wait for another read */
};

/* Some earlier values of one counter, the oldest first. A zeroed log is empty. */
struct rise_log {
	size_t count;
	struct {
		int64_t value, time;
	} marks[RISE_MARKS];
	int64_t latest;
};

/* Returns the position of one of LINK_ERROR_FIELDS among them. */
static inline size_t link_counter(enum rmt_field field)
{
	return field == RMT_PCIE_REPLAYS ? 0 : 1 + field - RMT_PCIE_CORRECTED_ERRORS;
}

/* Adds a value to the log, and returns how much the counter has risen over the log. */
struct rise rise_log_add(struct rise_log *log, int64_t value, int64_t time);
/* Returns how much longer a single verdict should watch a counter, of `longest` in all, or 0. */
int64_t rise_time_to_watch(enum rmt_field field, int64_t value, struct rise rise, int64_t longest);

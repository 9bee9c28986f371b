// SPDX-License-Identifier: MIT
/* What one GPU's readings add up to while a command runs. */
#pragma once

#include "lib/telemetry/reading.h"

/* One quantity over time. Its sums count only while `gap` is RMT_GAP_NONE. */
struct series {
	enum rmt_gap gap; /* why the whole span is not covered; it stays */
	enum rmt_gap pause; /* why the latest reading had no value */
	enum rmt_origin origin;
	int64_t first_time, last_time, last, peak;
	double integral; /* value times nanoseconds */
};

/* A value of the energy counter, and when it was first seen. The time is 0 while there is none. */
struct counter_step {
	int64_t time, value;
};

/*
 * A GPU moves its energy counter only about every 100 ms, so a reading tells the energy up to some
 * earlier moment. That moment is known only where close readings show the counter move. So the
 * meter takes the last such step before the command, and the first one after it.
 */
struct energy_meter {
	int64_t longest_pause; /* that a sampled quantity may bridge */
	struct series counter, power, throttled;
	struct counter_step before, after;
	int64_t moved,
		longest_rest; /* when the counter last moved, and how long it has stood still */
	bool was_reset, was_too_brief;
};

/* Takes readings into a zeroed meter before the command. Returns whether it may start now. */
bool energy_meter_prepare(struct energy_meter *meter, const struct rmt_reading *reading);
void energy_meter_start(struct energy_meter *meter, const struct rmt_reading *reading,
			int64_t interval, int64_t now);
/* `end` is when the command ended, or 0. Returns whether no further reading is needed. */
bool energy_meter_add(struct energy_meter *meter, const struct rmt_reading *reading, int64_t now,
		      int64_t end);
/* Turns what the readings cannot tell about this time into gaps. */
void energy_meter_stop(struct energy_meter *meter, int64_t start, int64_t end);

/* The counter's mean power in milliwatts, and the mean of a sampled quantity. */
double energy_meter_mean(const struct energy_meter *meter);
double series_mean(const struct series *series);

// SPDX-License-Identifier: MIT
/* A GPU's energy, from its counter or from sampled power: over one command, or step by step. */
#pragma once

#include "lib/telemetry/reading.h"

/* One quantity over time. Its sums count only while `gap` is RMT_GAP_NONE. */
struct series {
	enum rmt_gap gap; /* why the whole span is not covered; once set, it stays */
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
	int64_t longest_pause; /* after a longer one, a sampled quantity is a gap */
	struct series counter, power, throttled;
	struct counter_step before, after;
	int64_t moved; /* when the counter last moved */
	int64_t longest_rest; /* the longest that it has stood still */
	bool was_reset, was_too_brief;
};

/* Takes readings into a zeroed meter before the command. Returns whether it may start now. */
bool energy_meter_prepare(struct energy_meter *meter, const struct rmt_reading *reading);
/* Begins the sums at `now`, when the command starts. Readings then come every `interval`. */
void energy_meter_start(struct energy_meter *meter, const struct rmt_reading *reading,
			int64_t interval, int64_t now);
/* Adds a reading. `end` is when the command ended, or 0. Returns whether no more are needed. */
bool energy_meter_add(struct energy_meter *meter, const struct rmt_reading *reading, int64_t now,
		      int64_t end);
/* Ends the metering. A quantity whose readings do not cover the command's time becomes a gap. */
void energy_meter_stop(struct energy_meter *meter, int64_t start, int64_t end);

/* Returns the mean power between the counter's two steps, in milliwatts. */
double energy_meter_mean(const struct energy_meter *meter);
/* Returns the millijoules that the sampled power comes to in `duration` nanoseconds. */
double energy_meter_estimate(const struct energy_meter *meter, int64_t duration);
/* Returns the mean of a sampled quantity, weighted by time. */
double series_mean(const struct series *series);

/* What energy_since() keeps of the previous reading. Zeroed, there was none. */
struct energy_mark {
	bool has_count, has_power;
	int64_t time, count, power;
};

/*
 * Gives the energy used since the marked reading, by the counter or else by power, and marks this
 * one. Returns false if the two readings do not tell.
 */
bool energy_since(struct energy_mark *mark, const struct rmt_reading *reading, int64_t now,
		  double *millijoules);

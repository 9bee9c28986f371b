// SPDX-License-Identifier: MIT
/* How far the replay has got in the recording's time. */
#pragma once

#include "sim/replay/entries.h"
#include "sim/supervisor/driver.h"

struct replay;

struct replay_timeline {
	int64_t *moments;
	size_t moment_count;
	/* The recording's clock read `recorded` when ours read `real`, which is 0 at first. */
	int64_t recorded, real;
	bool is_fixed;
};

/* Returns the present time on the recording's clock. */
int64_t timeline_clock(const struct replay_timeline *timeline);
/* Returns the recorded moment that is being shown, or END_OF_TIME if the recording has none. */
int64_t timeline_moment(const struct replay_timeline *timeline);
int64_t timeline_last_moment(const struct replay_timeline *timeline);
/* Notes that the command has got as far as the recorded one had at this time. */
void timeline_reach(struct replay_timeline *timeline, int64_t recorded);
/* Returns the entry's reply for the current moment. */
const struct replay_reply *reply_now(const struct replay *replay, const struct replay_entry *entry);
/* Gives the entry's reply to a call, or returns SIM_HELD if the recorded call was stuck. */
int reply_to(struct replay *replay, struct sim_caller *caller, struct replay_entry *entry,
	     const struct replay_reply **reply);

// SPDX-License-Identifier: MIT
/*
 * A holder notes what the running policy does to its channels, and undoes it if the policy dies
 * without doing so. Every call here needs the holder's lock.
 */
#pragma once

#include "commands/drive/session.h"

/* These two stand in for rmt_channel_schedule() and rmt_channel_set_timeslice(). */
enum rmt_status session_schedule(struct session *session, struct rmt_channel *channel, bool run,
				 struct rmt_error *err);
enum rmt_status session_set_timeslice(struct session *session, struct rmt_channel *channel,
				      uint64_t microseconds, struct rmt_error *err);

/* Returns true while a policy that has changed channels still runs, and so is to be watched. */
bool holder_undo_dead_policy(struct rmt_context *context);
/* Once, to the first command that is not a policy's. */
void session_tell_of_dead_policy(struct session *session);

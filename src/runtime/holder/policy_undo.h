// SPDX-License-Identifier: MIT
/*
 * A holder notes what the running policy does to its channels, and undoes it if the policy dies
 * without doing so. Every call here needs the holder's lock.
 */
#pragma once

#include "lib/objects/channel.h"

/* Starts or stops a channel, and notes whether the policy stopped it. */
enum rmt_status holder_schedule(struct rmt_channel *channel, bool run, struct rmt_error *err);
/* Sets a channel's timeslice, and notes the earlier one if the policy is asking. */
enum rmt_status holder_set_timeslice(struct rmt_channel *channel, uint64_t microseconds,
				     struct rmt_error *err);

/* Undoes a dead policy's changes. Returns true while a policy that has made some still runs. */
bool holder_undo_dead_policy(struct rmt_context *context);
/* Tells the first front that is not a policy what holder_undo_dead_policy() has undone. */
void holder_tell_of_dead_policy(const struct gpu *gpu);

// SPDX-License-Identifier: MIT
/*
 * Which of an entry's answers is current. A replay starts faster or slower than the recorded
 * command did, so its clock is set again with each step of the start that the command takes.
 */
#include "sim/machine/attach.h"
#include "sim/replay/state.h"

#define STUCK_RETRY (20 * MILLISECOND)

int64_t timeline_clock(const struct replay_timeline *timeline)
{
	return timeline->real ? timeline->recorded + clock_now() - timeline->real : 0;
}

/* The position of the first moment at or after `time`; moment_count if there is none. */
static size_t first_moment_from(const struct replay_timeline *timeline, int64_t time)
{
	size_t low = 0;
	for (size_t high = timeline->moment_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (timeline->moments[middle] < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int64_t timeline_last_moment(const struct replay_timeline *timeline)
{
	return timeline->moment_count ? timeline->moments[timeline->moment_count - 1] : END_OF_TIME;
}

static int64_t moment_nearest(const struct replay_timeline *timeline, int64_t time)
{
	size_t next = first_moment_from(timeline, time);
	if (next == timeline->moment_count)
		return timeline_last_moment(timeline);
	int64_t after = timeline->moments[next];
	int64_t before = next ? timeline->moments[next - 1] : after;
	return time - before < after - time ? before : after;
}

int64_t timeline_moment(const struct replay_timeline *timeline)
{
	return moment_nearest(timeline, timeline_clock(timeline));
}

static bool is_of_the_start(const struct replay_timeline *timeline, int64_t recorded)
{
	return moment_nearest(timeline, recorded) == moment_nearest(timeline, 0);
}

void timeline_reach(struct replay_timeline *timeline, int64_t recorded)
{
	if (!timeline->is_fixed && is_of_the_start(timeline, recorded)) {
		timeline->recorded = MAX(timeline->recorded, recorded);
		timeline->real = clock_now();
	} else if (!timeline->real) {
		timeline->real = clock_now();
	}
}

/* A call that was cut short by the command's end looks hung, but no moment waited for it. */
static bool was_stuck_at(const struct replay_timeline *timeline, const struct replay_reply *reply,
			 int64_t moment)
{
	bool is_hung = reply->ended == END_OF_TIME;
	int64_t ended = is_hung ? timeline_last_moment(timeline) : reply->ended;
	return (is_hung || ended > moment) && ended - reply->began >= RECORDING_STUCK_AFTER;
}

/* Moves `*moment` on for an entry that was first asked for later. */
static const struct replay_reply *reply_at(const struct replay_timeline *timeline,
					   const struct replay_entry *entry, int64_t *moment)
{
	if (entry->replies[0].began > *moment) {
		size_t next = first_moment_from(timeline, entry->replies[0].began);
		*moment = next < timeline->moment_count ? timeline->moments[next] : END_OF_TIME;
	}
	size_t low = 0;
	for (size_t high = entry->reply_count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;
		if (entry->replies[middle].began <= *moment)
			low = middle;
		else
			high = middle;
	}
	while (low && entry->replies[low].ended > MIN(*moment, END_OF_TIME - 1) &&
	       !was_stuck_at(timeline, &entry->replies[low], *moment))
		low--;
	return &entry->replies[low];
}

const struct replay_reply *reply_now(const struct replay *replay, const struct replay_entry *entry)
{
	int64_t moment = timeline_moment(&replay->timeline);
	return reply_at(&replay->timeline, entry, &moment);
}

int reply_to(struct replay *replay, struct sim_caller *caller, struct replay_entry *entry,
	     const struct replay_reply **reply)
{
	struct replay_timeline *timeline = &replay->timeline;
	const struct replay_reply *first = entry->replies;
	if (!entry->was_asked && !timeline->is_fixed && is_of_the_start(timeline, first->began) &&
	    was_stuck_at(timeline, first, moment_nearest(timeline, 0))) {
		/* The first rows came when this call's deadline passed, and will again. */
		timeline->recorded = first->began;
		timeline->real = clock_now();
		timeline->is_fixed = true;
	} else if (!entry->was_asked) {
		timeline_reach(timeline, first->ended == END_OF_TIME ? first->began : first->ended);
	}
	entry->was_asked = true;

	int64_t moment = timeline_moment(timeline);
	*reply = reply_at(timeline, entry, &moment);
	if ((*reply)->ended == END_OF_TIME)
		return sim_hold_until(caller, UINT64_MAX);
	if (was_stuck_at(timeline, *reply, moment) && timeline_clock(timeline) < (*reply)->ended)
		return sim_hold_until(caller, sim_now_ns() + STUCK_RETRY);
	return 0;
}

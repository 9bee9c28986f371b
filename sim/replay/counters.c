// SPDX-License-Identifier: MIT
/* PCIe byte counters. A client measures their rate with its own clock, so they have to run. */
#include <errno.h>
#include <stdlib.h>

#include "sim/replay/counters.h"
#include "sim/replay/params.h"

#define COUNTERS "pexCounters"
/* Readings that are further apart belong to different measurements. */
#define LONGEST_STEP (40 * MILLISECOND)

enum {
	MAX_COUNTERS = 16,
	MAX_STEPS = 16,
	MAX_BYTES_PER_NANOSECOND = 128, /* PCIe 6 x16, one way */
};

struct replay_counters {
	int64_t updated;
	uint32_t values[MAX_COUNTERS];
};

struct rate {
	double bytes, duration;
	bool was_cleared;
};

static int64_t middle_of(const struct replay_reply *reply)
{
	return reply->began + (reply->ended - reply->began) / 2;
}

static void add_step(struct abi_view layout, const struct replay_reply *before,
		     const struct replay_reply *after, size_t count, struct rate *rates)
{
	struct abi_view older = layout, newer = layout;
	older.bytes = item_decode(&before->out, before->out.size);
	newer.bytes = item_decode(&after->out, after->out.size);
	for (size_t i = 0; older.bytes && newer.bytes && i < count; i++) {
		uint32_t passed = abi_get_at(newer, COUNTERS, i) - abi_get_at(older, COUNTERS, i);
		rates[i].was_cleared |=
			passed > (after->ended - before->began) * MAX_BYTES_PER_NANOSECOND;
		rates[i].bytes += passed;
		rates[i].duration += (double)(middle_of(after) - middle_of(before));
	}
	free(older.bytes);
	free(newer.bytes);
}

static bool leads_to(const struct replay_reply *before, const struct replay_reply *after)
{
	return !before->error && !before->status && before->ended != END_OF_TIME &&
	       after->began - before->ended <= LONGEST_STEP;
}

int counters_advance(struct replay *replay, struct replay_entry *entry,
		     const struct replay_reply *reply, struct abi_view params)
{
	size_t count = MIN(abi_count(params, COUNTERS), (size_t)MAX_COUNTERS);
	struct rate rates[MAX_COUNTERS] = { 0 };
	for (int step = 0; step < MAX_STEPS && reply > entry->replies && leads_to(reply - 1, reply);
	     step++, reply--)
		add_step(params, reply - 1, reply, count, rates);

	if (!entry->state)
		entry->state = replay_keep(replay, sizeof(struct replay_counters));
	struct replay_counters *counters = entry->state;
	if (!counters)
		return -ENOMEM;
	int64_t now = clock_now();
	for (size_t i = 0; i < count; i++) {
		double rate = rates[i].duration > 0 ? rates[i].bytes / rates[i].duration : 0;
		rate = MIN(rate, MAX_BYTES_PER_NANOSECOND);
		if (!counters->updated)
			counters->values[i] = (uint32_t)abi_get_at(params, COUNTERS, i);
		else if (rates[i].was_cleared)
			counters->values[i]--; /* any fall shows a client that it was cleared */
		else
			counters->values[i] += (uint64_t)(rate * (double)(now - counters->updated));
		abi_set_at(params, COUNTERS, i, counters->values[i]);
	}
	counters->updated = now;
	return 0;
}

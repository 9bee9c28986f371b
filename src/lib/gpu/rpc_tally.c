// SPDX-License-Identifier: MIT
#include "lib/gpu/rpc_tally.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"

/* Times are of the wall clock, and a longer span than this is a sign that it was set. */
#define LONGEST_SPAN_US (UINT64_C(10) * 366 * 24 * 3600 * 1000000)

void rpc_tally_add(struct rpc_tally *tally, struct rpc_sample sample)
{
	if (tally->count == tally->capacity) {
		size_t capacity = MAX(2 * tally->capacity, (size_t)256);
		struct rpc_sample *grown = reallocarray(tally->samples, capacity, sizeof(*grown));
		if (!grown) {
			tally->is_out_of_memory = true;
			return;
		}
		tally->samples = grown;
		tally->capacity = capacity;
	}
	tally->samples[tally->count++] = sample;
}

static uint64_t span_ns(uint64_t start_us, uint64_t end_us, uint64_t otherwise)
{
	bool is_sound = end_us >= start_us && end_us - start_us <= LONGEST_SPAN_US;
	return is_sound ? (end_us - start_us) * MICROSECOND : otherwise;
}

/* Not by the end, which the driver may fill in later. */
static bool is_same_entry(const struct rpc_entry *a, const struct rpc_entry *b)
{
	return a->function == b->function && a->start_us == b->start_us &&
	       a->sequence == b->sequence && memcmp(a->data, b->data, sizeof(a->data)) == 0;
}

static void add_entries(struct rpc_tally *tally, const struct abi *abi,
			const struct rpc_entry *entries, size_t count, bool are_events)
{
	uint64_t dump = abi_const(abi, "NV_VGPU_MSG_FUNCTION_DUMP_PROTOBUF_COMPONENT");
	uint64_t control = abi_const(abi, "NV_VGPU_MSG_FUNCTION_GSP_RM_CONTROL");
	uint64_t allocation = abi_const(abi, "NV_VGPU_MSG_FUNCTION_GSP_RM_ALLOC");
	for (const struct rpc_entry *entry = entries; entry < entries + count; entry++) {
		bool has_id = !tally->by_function &&
			      (entry->function == control || entry->function == allocation);
		const struct rpc_sample sample = {
			{ are_events, has_id, entry->function, has_id ? entry->data[0] : 0 },
			span_ns(entry->start_us, entry->end_us, RPC_UNTIMED),
		};
		if (entry->function != dump)
			rpc_tally_add(tally, sample);
	}
}

/* The driver numbers the calls for which it waits, and gives the others 0. */
static void count_missed(struct rpc_window *window, const struct rpc_ring *ring, uint32_t last_seen)
{
	uint32_t oldest = 0;
	for (size_t i = 0; i < ring->count; i++)
		oldest = ring->entries[i].sequence ? ring->entries[i].sequence : oldest;
	uint32_t missed = oldest - last_seen - 1;
	if (last_seen && oldest && missed <= INT32_MAX)
		window->missed += missed;
	else
		window->lacks_missed = true;
}

static void add_ring(struct rpc_tally *tally, const struct abi *abi, const struct rpc_ring *ring,
		     bool are_events, uint64_t now_us)
{
	struct rpc_entry *newest = are_events ? &tally->newest_event : &tally->newest_call;
	struct rpc_window *window = are_events ? &tally->events : &tally->calls;
	size_t fresh = 0;
	while (fresh < ring->count && !is_same_entry(&ring->entries[fresh], newest))
		fresh++;
	bool is_first = !tally->polled_us;
	bool is_full = ring->count >= abi_const(abi, "RPC_HISTORY_DEPTH");
	bool has_lost_track = fresh && fresh == ring->count && (newest->function || is_full);
	uint64_t since_us = is_first ? now_us : tally->polled_us;
	if (fresh && (is_first || has_lost_track))
		since_us = ring->entries[fresh - 1].start_us;
	if (has_lost_track && !is_first) {
		window->wrapped = true;
		count_missed(window, ring, newest->sequence);
	}
	window->covered_ns += span_ns(since_us, now_us, 0);
	add_entries(tally, abi, ring->entries, fresh, are_events);
	if (ring->count)
		*newest = ring->entries[0];
}

void rpc_tally_add_history(struct rpc_tally *tally, const struct abi *abi,
			   const struct rpc_history *history)
{
	/* A dump first makes a call of its own, so the newest call tells when it was taken. */
	const struct rpc_entry *last = history->calls.entries;
	uint64_t now_us =
		history->calls.count ? MAX(last->start_us, last->end_us) : tally->polled_us;
	add_ring(tally, abi, &history->calls, false, now_us);
	add_ring(tally, abi, &history->events, true, now_us);
	tally->polled_us = now_us;
}

static int compare_keys(const struct rpc_key *a, const struct rpc_key *b)
{
	int order = compare_numbers(a->is_event, b->is_event);
	if (!order)
		order = compare_numbers(a->function, b->function);
	return order ? order : compare_numbers(a->id, b->id);
}

static int by_latency(const void *left, const void *right)
{
	const struct rpc_sample *a = left;
	const struct rpc_sample *b = right;
	int order = compare_numbers(a->key.is_event, b->key.is_event);
	return order ? order : compare_numbers(a->latency_ns, b->latency_ns);
}

static int by_key_and_latency(const void *left, const void *right)
{
	const struct rpc_sample *a = left;
	const struct rpc_sample *b = right;
	int order = compare_keys(&a->key, &b->key);
	return order ? order : by_latency(a, b);
}

static int by_total_time(const void *left, const void *right)
{
	const struct rpc_group *a = left;
	const struct rpc_group *b = right;
	int order = compare_numbers(a->key.is_event, b->key.is_event);
	if (!order)
		order = compare_numbers(b->total_ns, a->total_ns);
	return order ? order : compare_keys(&a->key, &b->key);
}

static uint64_t percentile(const struct rpc_sample *sorted, size_t count, unsigned percent)
{
	return count ? sorted[(count * percent + 99) / 100 - 1].latency_ns : 0;
}

/* Takes them by rising latency, so that the untimed ones come last. */
static struct rpc_group measure(struct rpc_key key, const struct rpc_sample *sorted, size_t count)
{
	struct rpc_group group = { key, count };
	while (group.timed < count && sorted[group.timed].latency_ns != RPC_UNTIMED)
		group.total_ns += sorted[group.timed++].latency_ns;
	group.p50_ns = percentile(sorted, group.timed, 50);
	group.p90_ns = percentile(sorted, group.timed, 90);
	group.p99_ns = percentile(sorted, group.timed, 99);
	group.max_ns = percentile(sorted, group.timed, 100);
	return group;
}

static void sum_up(struct rpc_sample *samples, size_t count, struct rpc_summary *out)
{
	size_t calls = 0;
	qsort(samples, count, sizeof(*samples), by_latency);
	while (calls < count && !samples[calls].key.is_event)
		calls++;
	out->all_calls = measure((struct rpc_key){ 0 }, samples, calls);

	qsort(samples, count, sizeof(*samples), by_key_and_latency);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_keys(&samples[first].key, &samples[end].key) == 0)
			end++;
		if (out->group_count == RPC_MAX_GROUPS)
			out->groups_left_out++;
		else
			out->groups[out->group_count++] =
				measure(samples[first].key, samples + first, end - first);
	}
	qsort(out->groups, out->group_count, sizeof(*out->groups), by_total_time);
}

enum rmt_status rpc_tally_sum_up(struct rpc_tally *tally, struct rpc_summary *out,
				 struct rmt_error *err)
{
	if (tally->is_out_of_memory)
		return fail(err, RMT_ERR_FAILED, "cannot count the calls: out of memory");
	*out = (struct rpc_summary){ tally->calls, tally->events };
	if (tally->count)
		sum_up(tally->samples, tally->count, out);
	tally->count = 0;
	tally->calls = (struct rpc_window){ 0 };
	tally->events = (struct rpc_window){ 0 };
	return RMT_OK;
}

void rpc_tally_free(struct rpc_tally *tally)
{
	free(tally->samples);
	*tally = (struct rpc_tally){ 0 };
}

// SPDX-License-Identifier: MIT
#include "lib/gpu/use_ring.h"

#include <stdlib.h>

#include "lib/base/util.h"

#define CONTROL "NV2080_CTRL_CMD_PERF_GET_GPUMON_PERFMON_UTIL_SAMPLES_V2"

struct abi_view use_ring_layout(const struct abi *abi)
{
	const struct abi_control *control = abi_control(abi, CONTROL);
	return abi_view(abi, control ? abi_struct_at(abi, control->params) : NULL, NULL);
}

enum rmt_status use_ring_read(const struct rm_device *device, struct abi_view *ring,
			      struct rmt_error *err)
{
	const struct abi_control *control = abi_control(ring->abi, CONTROL);
	ring->bytes = calloc(1, control->size);
	if (!ring->bytes)
		return fail_no_memory(err);
	size_t size = 0;
	abi_bytes(*ring, "samples", &size);
	abi_set(*ring, "type", abi_const(ring->abi, "NV2080_CTRL_GPUMON_SAMPLE_TYPE_PERFMON_UTIL"));
	abi_set(*ring, "bufSize", size);
	return rm_control_bytes(&device->rm, device->subdevice, control->id, CONTROL, ring->bytes,
				control->size, err);
}

bool use_ring_locks_all_gpus(const struct abi *abi)
{
	return rm_locks_all_gpus(abi, CONTROL);
}

/* RM clears this member once it has turned the host's pid into ours. Older drivers never do that.
 */
bool use_ring_is_foreign(struct abi_view engine, bool in_first_namespace)
{
	return !in_first_namespace &&
	       (!abi_has(engine, "pOsPidInfo") || abi_get(engine, "pOsPidInfo"));
}

/* A full history gives up its oldest sample. */
static void add_sample(struct use_history *history, struct abi_view sample, uint64_t stamp,
		       bool is_foreign, int64_t now)
{
	uint64_t use = abi_get(sample, "gr.util");
	size_t place = history->count;
	if (!stamp || use > FULLY_BUSY)
		return;
	if (history->count < COUNT(history->samples)) {
		history->count++;
	} else {
		place = 0;
		for (size_t i = 1; i < history->count; i++)
			if (history->samples[i].stamp < history->samples[place].stamp)
				place = i;
	}
	history->samples[place] =
		(struct use_sample){ stamp, now, abi_get(sample, "gr.procId"), use, is_foreign };
}

enum rmt_gap use_history_read(struct use_history *history, const struct rm_device *device,
			      bool in_first_namespace, int64_t now)
{
	struct abi_view ring = use_ring_layout(device->rm.abi);
	if (!ring.type)
		return RMT_GAP_NOT_SUPPORTED;
	/* Older drivers leave the host's pids in the samples, whoever asks. */
	if (!in_first_namespace && !abi_has(ring, "samples.gr.pOsPidInfo"))
		return RMT_GAP_NO_SOURCE;
	enum rmt_status status = use_ring_read(device, &ring, NULL);
	if (!status)
		history->count = 0;
	for (size_t i = 0; !status && i < abi_count(ring, "samples"); i++) {
		struct abi_view sample = abi_at(ring, "samples", i);
		bool is_foreign = use_ring_is_foreign(abi_at(sample, "gr", 0), in_first_namespace);
		add_sample(history, sample, abi_get(sample, "base.timeStamp"), is_foreign, now);
	}
	free(ring.bytes);
	return gap_of_status(status);
}

static bool has_sample(const struct use_history *history, uint64_t stamp)
{
	for (size_t i = 0; i < history->count; i++)
		if (history->samples[i].stamp == stamp)
			return true;
	return false;
}

static void drop_old_samples(struct use_history *history, int64_t now)
{
	size_t kept = 0;
	for (size_t i = 0; i < history->count; i++)
		if (now - history->samples[i].seen <= USE_HISTORY_SPAN)
			history->samples[kept++] = history->samples[i];
	history->count = kept;
}

void use_history_add(struct use_history *history, struct abi_view section, int64_t now)
{
	for (size_t i = 0; i < abi_count(section, "info.samples"); i++) {
		struct abi_view sample = abi_at(section, "info.samples", i);
		uint64_t stamp = abi_get(sample, "timeStamp");
		if (!stamp || has_sample(history, stamp))
			continue;
		drop_old_samples(history, now);
		add_sample(history, sample, stamp, false, now);
		history->last_added = now;
	}
}

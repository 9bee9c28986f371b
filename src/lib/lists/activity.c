// SPDX-License-Identifier: MIT
#include "lib/lists/activity.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/gpu/use_ring.h"
#include "lib/vendor/nvml_call.h"

/* The members of a sample. As the driver's accounting does, memory is charged to who computed. */
static const struct {
	const char *use, *user;
} members[ACTIVITY_KIND_COUNT] = {
	[ACTIVITY_SM] = { "gr", "gr" },
	[ACTIVITY_MEMORY] = { "fb", "gr" },
	[ACTIVITY_ENCODER] = { "nvenc", "nvenc" },
	[ACTIVITY_DECODER] = { "nvdec", "nvdec" },
	[ACTIVITY_JPEG] = { "nvjpg", "nvjpg" },
	[ACTIVITY_OPTICAL_FLOW] = { "nvofa", "nvofa" },
};

const struct activity *activity_of(const struct activities *activities, uint32_t pid)
{
	for (size_t i = 0; i < activities->count; i++)
		if (activities->items[i].pid == pid)
			return &activities->items[i];
	return NULL;
}

static void charge(struct activities *out, uint32_t pid, enum activity_kind kind, uint32_t amount)
{
	const struct activity *known = activity_of(out, pid);
	size_t place = known ? (size_t)(known - out->items) : out->count;
	if (place == COUNT(out->items))
		return;
	if (!known)
		out->items[out->count++] = (struct activity){ pid };
	out->items[place].seen |= BIT(kind);
	out->items[place].percent[kind] += amount;
}

static void add_sample(struct activities *out, struct abi_view sample, bool in_first_namespace)
{
	for (size_t kind = 0; kind < COUNT(members); kind++) {
		if (!abi_has(sample, members[kind].use))
			continue;
		struct abi_view user = abi_at(sample, members[kind].user, 0);
		uint64_t use = abi_get(abi_at(sample, members[kind].use, 0), "util");
		if (abi_get(user, "util") && use <= FULLY_BUSY &&
		    !use_ring_is_foreign(user, in_first_namespace))
			charge(out, abi_get(user, "procId"), kind, use);
	}
}

static void share_out(struct activities *out, struct abi_view ring, bool in_first_namespace,
		      int64_t span)
{
	uint64_t latest = 0;
	uint32_t count = 0;
	for (size_t i = 0; i < abi_count(ring, "samples"); i++)
		latest = MAX(latest, abi_get(abi_at(ring, "samples", i), "base.timeStamp"));
	for (size_t i = 0; i < abi_count(ring, "samples"); i++) {
		struct abi_view sample = abi_at(ring, "samples", i);
		uint64_t stamp = abi_get(sample, "base.timeStamp");
		if (stamp && latest - stamp < (uint64_t)span) {
			add_sample(out, sample, in_first_namespace);
			count++;
		}
	}
	for (size_t i = 0; count && i < out->count; i++)
		for (size_t kind = 0; kind < ACTIVITY_KIND_COUNT; kind++)
			out->items[i].percent[kind] /= count * (FULLY_BUSY / 100);
}

enum rmt_status activities_read(const struct rm_device *device, bool in_first_namespace,
				int64_t span, struct activities *out, struct rmt_error *err)
{
	struct abi_view ring = use_ring_layout(device->rm.abi);
	out->count = 0;
	if (!ring.type)
		return fail(err, RMT_ERR_NOT_FOUND, "this driver keeps no samples of use");
	enum rmt_status status = use_ring_read(device, &ring, err);
	if (!status)
		share_out(out, ring, in_first_namespace, span);
	free(ring.bytes);
	return status;
}

/* NVML gives 0 for an engine that the process has not used. */
static void add_nvml_sample(struct activities *out, const struct nvml_process_sample *sample)
{
	if (sample->sm || sample->memory) {
		charge(out, sample->pid, ACTIVITY_SM, sample->sm);
		charge(out, sample->pid, ACTIVITY_MEMORY, sample->memory);
	}
	if (sample->encoder)
		charge(out, sample->pid, ACTIVITY_ENCODER, sample->encoder);
	if (sample->decoder)
		charge(out, sample->pid, ACTIVITY_DECODER, sample->decoder);
}

enum rmt_status activities_read_nvml(const struct nvml *nvml, nvml_device device, int64_t span,
				     struct activities *out, struct rmt_error *err)
{
	struct nvml_process_sample samples[MAX_ACTIVITIES];
	unsigned count = COUNT(samples);
	unsigned long long since = (clock_wall() - span) / MICROSECOND;
	int result = nvml_call_unrecorded(nvml, nvmlDeviceGetProcessUtilization, device, samples,
					  &count, since);
	out->count = 0;
	for (size_t i = 0; result == NVML_OK && i < MIN(count, COUNT(samples)); i++)
		if (!activity_of(out, samples[i].pid))
			add_nvml_sample(out, &samples[i]);
	if (result == NVML_OK || result == NVML_NOT_FOUND)
		return RMT_OK;
	return nvml_list_failure(err, "busy processes", result);
}

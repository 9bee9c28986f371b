// SPDX-License-Identifier: MIT
/* PCIe throughput from RM's counters, which wrap within 70 ms and which anyone may clear. */
#include "lib/base/util.h"
#include "lib/telemetry/rm_source.h"

#define STEP (5 * MILLISECOND)
#define LONGEST_STEP (20 * MILLISECOND)
#define ENOUGH (18 * MILLISECOND)

enum {
	MAX_STEPS = 12,
	MAX_BYTES_PER_NANOSECOND = 128, /* PCIe 6 x16, one way */
	KILOBYTE = 1024,
};

enum rmt_status traffic_sample(const struct rm_device *device, struct traffic_sample *out,
			       struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	uint64_t masks[] = { abi_const(abi, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_TX_BYTES"),
			     abi_const(abi, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_RX_BYTES") };
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &device->rm,
						    "NV2080_CTRL_CMD_BUS_GET_PEX_UTIL_COUNTERS");
	abi_set(params, "pexCounterMask", masks[0] | masks[1]);
	out->began = clock_now();
	enum rmt_status status = rm_control_send(&control, device->subdevice, err);
	out->ended = clock_now();
	for (size_t way = 0; way < COUNT(masks); way++)
		out->bytes[way] = abi_get_at(params, "pexCounters", __builtin_ctzll(masks[way]));
	return status;
}

void traffic_add(struct traffic *traffic, const struct traffic_sample *before,
		 const struct traffic_sample *after)
{
	int64_t longest = after->ended - before->began;
	int64_t shortest = after->began - before->ended;
	/* A call that was held up leaves the moment of its reading unknown. */
	bool usable = longest <= LONGEST_STEP && longest - shortest <= shortest / 2;
	for (size_t way = 0; way < COUNT(after->bytes); way++) {
		uint32_t passed = after->bytes[way] - before->bytes[way];
		traffic->was_cleared |= passed > longest * MAX_BYTES_PER_NANOSECOND;
		/* Near the top, a reset looks just like a wrap. */
		usable &= after->bytes[way] >= before->bytes[way];
	}
	if (!usable)
		return;
	traffic->duration += (longest + shortest) / 2;
	for (size_t way = 0; way < COUNT(after->bytes); way++)
		traffic->bytes[way] += after->bytes[way] - before->bytes[way];
}

void throughput_read(const struct rm_source *source, struct rmt_reading *reading,
		     struct rmt_error *err)
{
	struct traffic traffic = { 0 };
	struct traffic_sample before;
	if (source->is_vgpu_guest) {
		reading_set_gaps(reading, THROUGHPUT_FIELDS, RMT_GAP_NOT_SUPPORTED);
		return;
	}
	enum rmt_status status = traffic_sample(&source->device, &before, err);
	for (int step = 0; !status && step < MAX_STEPS && traffic.duration < ENOUGH; step++) {
		struct traffic_sample after;
		/* Slow calls need longer steps between them to be timed well. */
		int64_t pause = MIN(MAX(STEP, 5 * (before.ended - before.began)), 3 * STEP);
		clock_sleep_until(before.ended + pause);
		status = traffic_sample(&source->device, &after, err);
		traffic_add(&traffic, &before, &after);
		before = after;
	}
	if (status) {
		reading_fail(reading, THROUGHPUT_FIELDS, status);
	} else if (traffic.was_cleared || !traffic.duration) {
		reading_set_gaps(reading, THROUGHPUT_FIELDS, RMT_GAP_STALE);
	} else {
		for (size_t way = 0; way < COUNT(traffic.bytes); way++)
			reading_put(reading, RMT_PCIE_TX_KBPS + way,
				    (int64_t)((double)traffic.bytes[way] / KILOBYTE * SECOND /
					      (double)traffic.duration),
				    RMT_FROM_CONTROL, before.ended);
	}
}

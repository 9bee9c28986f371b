// SPDX-License-Identifier: MIT
/* The checks that make objects and run work, each relying on as little as it can. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "features/selftest/check.h"
#include "lib/base/text.h"
#include "lib/objects/bandwidth.h"
#include "lib/objects/channel.h"
#include "lib/objects/event.h"

#define WORK_TIME (2 * SECOND)
#define ACTIVE_TIME (8 * SECOND)
#define LOW_ADDRESS MIB

enum {
	SIZE = 8192
};

#define ACTIVE_CHECK(name)                                                 \
	const struct check name##_check = { #name, .with_context = (name), \
					    .duration = ACTIVE_TIME, .is_active = true };

static enum rmt_status write_and_read(const struct probe *probe, struct rmt_context *context,
				      enum rmt_memory_type type)
{
	static const uint8_t zeros[SIZE];
	uint8_t sent[SIZE];
	uint8_t seen[SIZE];
	struct rmt_memory *memory = NULL;
	for (size_t i = 0; i < SIZE; i++)
		sent[i] = i % 251;
	if (rmt_memory_alloc(context, type, SIZE, &memory, probe->err) ||
	    rmt_memory_read(memory, 0, seen, SIZE, probe->err))
		return probe->err->status;
	note(probe, "allocated=%" PRIu64 " numa_node=%d driver_clears=%d", memory->allocated_size,
	     memory->numa_node,
	     type == RMT_MEMORY_VIDEO ? context->clears_video_memory
				      : context->clears_system_memory);
	if (memcmp(seen, zeros, SIZE) != 0)
		return conclude(probe, CHECK_FAIL, "new memory holds old data");
	if (rmt_memory_write(memory, 0, sent, SIZE, probe->err) ||
	    rmt_memory_read(memory, 0, seen, SIZE, probe->err) ||
	    rmt_memory_pin(memory, true, probe->err))
		return probe->err->status;
	if (memcmp(seen, sent, SIZE) != 0)
		return conclude(probe, CHECK_FAIL, "it does not keep what is written");
	return conclude(probe, CHECK_PASS, "it starts as zeros, and keeps what is written");
}

static enum rmt_status system_memory(const struct probe *probe, struct rmt_context *context)
{
	return write_and_read(probe, context, RMT_MEMORY_SYSTEM);
}
ACTIVE_CHECK(system_memory)

static enum rmt_status video_memory(const struct probe *probe, struct rmt_context *context)
{
	return write_and_read(probe, context, RMT_MEMORY_VIDEO);
}
ACTIVE_CHECK(video_memory)

static enum rmt_status map_low(const struct probe *probe, struct rmt_context *context,
			       struct rmt_memory **memory)
{
	enum rmt_status status =
		rmt_memory_alloc(context, RMT_MEMORY_SYSTEM, SIZE, memory, probe->err);
	return status ? status : rmt_memory_map(*memory, &(uint64_t){ LOW_ADDRESS }, probe->err);
}

static enum rmt_status fixed_mapping(const struct probe *probe, struct rmt_context *context)
{
	struct rmt_memory *memory = NULL;
	struct page_entry entry;
	if (map_low(probe, context, &memory))
		return probe->err->status;
	/* Some sandboxes forbid this question. */
	bool is_known = mapping_read_entry(memory, &entry, NULL) == RMT_OK;
	if (is_known)
		note(probe, "valid=%d aperture=%s page_size=%" PRIu64, entry.is_valid,
		     entry.aperture, entry.page_size);
	if (is_known && !entry.is_valid)
		return conclude(probe, CHECK_FAIL, "the page tables lack the mapping");
	if (rmt_memory_unmap(memory, probe->err))
		return probe->err->status;
	return conclude(probe, CHECK_PASS, "memory maps at 0x%" PRIx64, LOW_ADDRESS);
}
ACTIVE_CHECK(fixed_mapping)

static enum rmt_status software_event(const struct probe *probe, struct rmt_context *context)
{
	uint32_t index = abi_const(context->device.rm.abi, "NV2080_NOTIFIERS_SW");
	struct rmt_event event;
	if (rmt_event_subscribe(context, index, true, probe->err) ||
	    event_trigger(context, probe->err) ||
	    rmt_event_wait(context, index, WORK_TIME, &event, probe->err))
		return probe->err->status;
	return conclude(probe, CHECK_PASS, "an event that we fire arrives");
}
ACTIVE_CHECK(software_event)

/* Returns NULL after a failure. */
static struct rmt_channel *make_channel(const struct probe *probe, struct rmt_context *context,
					enum rmt_channel_type type)
{
	struct rmt_channel *channel = NULL;
	if (rmt_channel_create(context, type, RMT_ANY_ENGINE, &channel, probe->err))
		return NULL;
	note(probe, "channel_class=0x%x object_class=0x%x doorbell_class=0x%x engine=%d token=0x%x",
	     channel->channel_class, channel->object_class, context->doorbell_class,
	     channel->engine.instance, channel->token);
	return channel;
}

static enum rmt_status host_semaphore(const struct probe *probe, struct rmt_context *context)
{
	struct rmt_channel *channel = make_channel(probe, context, RMT_CHANNEL_COPY);
	uint64_t ticket = 0;
	int64_t began = clock_now();
	/* An empty batch is nothing but our own release. */
	if (!channel || rmt_channel_submit(channel, NULL, 0, &ticket, probe->err) ||
	    rmt_channel_wait(channel, ticket, WORK_TIME, probe->err))
		return probe->err->status;
	return conclude(probe, CHECK_PASS, "a new channel answers its doorbell in %.0f us",
			(double)(clock_now() - began) / MICROSECOND);
}
ACTIVE_CHECK(host_semaphore)

static enum rmt_status copy(const struct probe *probe, struct rmt_context *context)
{
	struct bandwidth_test test = { .size = 4 * MIB, .rounds = 2 };
	if (bandwidth_measure(context, &test, probe->err))
		return probe->err->status;
	for (enum direction way = 0; way < DIRECTION_COUNT; way++)
		note(probe, "%s.best_ns=%" PRId64, direction_names[way], test.best_time[way]);
	return conclude(probe, CHECK_PASS, "4 MiB go to video memory and come back unchanged");
}
ACTIVE_CHECK(copy)

static enum rmt_status stop_and_start(const struct probe *probe, struct rmt_context *context)
{
	struct rmt_channel *channel = make_channel(probe, context, RMT_CHANNEL_COPY);
	uint64_t ticket = 0;
	if (!channel || rmt_channel_schedule(channel, false, probe->err) ||
	    rmt_channel_submit(channel, NULL, 0, &ticket, probe->err))
		return probe->err->status;
	if (rmt_channel_wait(channel, ticket, 100 * MILLISECOND, NULL) == RMT_OK)
		return conclude(probe, CHECK_FAIL, "a stopped channel ran its work");
	if (rmt_channel_schedule(channel, true, probe->err) ||
	    rmt_channel_wait(channel, ticket, WORK_TIME, probe->err))
		return probe->err->status;
	return conclude(probe, CHECK_PASS, "work waits until its channel is started");
}
ACTIVE_CHECK(stop_and_start)

static enum rmt_status run_text(const struct probe *probe, struct rmt_channel *channel,
				const char *text)
{
	uint32_t *words = NULL;
	size_t count = 0;
	uint64_t ticket = 0;
	enum rmt_status status = rmt_pushbuffer_assemble(text, &words, &count, probe->err);
	if (!status)
		status = rmt_channel_submit(channel, &(struct rmt_pushbuffer){ words, count }, 1,
					    &ticket, probe->err);
	free(words);
	return status ? status : rmt_channel_wait(channel, ticket, WORK_TIME, probe->err);
}

static enum rmt_status compute(const struct probe *probe, struct rmt_context *context)
{
	const uint32_t sent = 0x726d746c;
	struct rmt_memory *memory = NULL;
	uint32_t seen = 0;
	char text[256];
	text_format(text, sizeof(text),
		    "compute.LINE_LENGTH_IN 4 1 0 %" PRIu64 "\n"
		    "compute.LAUNCH_DMA DST_MEMORY_LAYOUT=PITCH|COMPLETION_TYPE=FLUSH_ONLY\n"
		    "same compute.LOAD_INLINE_DATA %u\n",
		    LOW_ADDRESS, sent);
	if (map_low(probe, context, &memory))
		return probe->err->status;
	struct rmt_channel *channel = make_channel(probe, context, RMT_CHANNEL_COMPUTE);
	if (!channel || run_text(probe, channel, text) ||
	    rmt_memory_read(memory, 0, &seen, sizeof(seen), probe->err))
		return probe->err->status;
	return seen == sent ? conclude(probe, CHECK_PASS, "a compute channel writes to memory")
			    : conclude(probe, CHECK_FAIL, "it wrote 0x%x, not 0x%x", seen, sent);
}
ACTIVE_CHECK(compute)

/* Small enough that no counter can wrap twice between two looks. */
#define STEP_SIZE (64 * MIB)

enum {
	FEWEST_STEPS = 5,
	STEPS = 80 /* 5 GiB, so that a counter of bytes wraps */
};

struct counter_steps {
	int64_t counted[STEPS];
	size_t steps;
	unsigned wraps;
};

static enum rmt_status count_copies(const struct probe *probe, struct rmt_channel *channel,
				    const uint64_t addresses[2], struct counter_steps *tally)
{
	const struct rm_device *device = &channel->context->device;
	int64_t until = clock_now() + WORK_TIME;
	/* A slow link gets through fewer. */
	for (size_t step = 0; step < STEPS && (step < FEWEST_STEPS || clock_now() < until);
	     step++) {
		struct traffic_sample before;
		struct traffic_sample after;
		uint64_t ticket = 0;
		if (traffic_sample(device, &before, probe->err) ||
		    rmt_channel_copy(channel, addresses[RMT_MEMORY_VIDEO],
				     addresses[RMT_MEMORY_SYSTEM], STEP_SIZE, &ticket,
				     probe->err) ||
		    rmt_channel_wait(channel, ticket, WORK_TIME, probe->err) ||
		    traffic_sample(device, &after, probe->err))
			return probe->err->status;
		tally->counted[tally->steps++] = (uint32_t)(after.bytes[1] - before.bytes[1]);
		tally->wraps += after.bytes[1] < before.bytes[1];
		note(probe, "rx.%zu=%u,%u", step, before.bytes[1], after.bytes[1]);
	}
	return RMT_OK;
}

/* Makes a copy channel, and maps memory of both types. Returns NULL after a failure. */
static struct rmt_channel *set_up_copies(const struct probe *probe, struct rmt_context *context,
					 uint64_t addresses[2])
{
	struct rmt_channel *channel = make_channel(probe, context, RMT_CHANNEL_COPY);
	for (enum rmt_memory_type type = 0; channel && type <= RMT_MEMORY_SYSTEM; type++) {
		struct rmt_memory *memory = NULL;
		addresses[type] = 0;
		if (rmt_memory_alloc(context, type, STEP_SIZE, &memory, probe->err) ||
		    rmt_memory_map(memory, &addresses[type], probe->err))
			return NULL;
	}
	return channel;
}

/* Beside a Grace CPU, system memory lies behind a link of its own. */
static bool bypasses_pcie(const struct rm_device *device)
{
	const char *index = "NV2080_CTRL_BUS_INFO_INDEX_SYSMEM_CONNECTION_TYPE";
	uint32_t link = 0;
	return rm_get_info(device, &rm_bus_info, &index, 1, &link, NULL) == RMT_OK &&
	       link != abi_const(device->rm.abi,
				 "NV2080_CTRL_BUS_INFO_INDEX_SYSMEM_CONNECTION_TYPE_PCIE");
}

static enum rmt_status pcie_unit(const struct probe *probe, struct rmt_context *context)
{
	if (bypasses_pcie(&context->device))
		return conclude(probe, CHECK_SKIP, "this GPU's copies do not go over PCIe");
	struct traffic_sample idle[2];
	struct counter_steps tally = { 0 };
	uint64_t addresses[2];
	if (traffic_sample(&context->device, &idle[0], probe->err))
		return probe->err->status;
	clock_sleep_until(clock_now() + 10 * MILLISECOND);
	if (traffic_sample(&context->device, &idle[1], probe->err))
		return probe->err->status;
	struct rmt_channel *channel = set_up_copies(probe, context, addresses);
	if (!channel || count_copies(probe, channel, addresses, &tally))
		return probe->err->status;
	uint32_t background = idle[1].bytes[1] - idle[0].bytes[1];
	double ratio = (double)median_of(tally.counted, tally.steps) / STEP_SIZE;
	note(probe, "background_in_10ms=%u steps=%zu wraps=%u", background, tally.steps,
	     tally.wraps);
	/* Packets have headers, and other traffic only adds. */
	bool is_quiet = background < STEP_SIZE / 64 || background > INT32_MAX;
	if (ratio > 1.5 && ratio < 32 && !is_quiet)
		return conclude(probe, CHECK_SKIP, "other traffic hides ours; try an idle GPU");
	return conclude(probe, ratio >= 0.98 && ratio <= 1.5 ? CHECK_PASS : CHECK_FAIL,
			"the receive counter rises by %.3f for each byte copied in, and wrapped %u "
			"times",
			ratio, tally.wraps);
}
ACTIVE_CHECK(pcie_unit)

/* Keeps the copy engine busy, which raises power and clocks with no shader. */
static enum rmt_status loaded_nvml_agrees(const struct probe *probe, struct rmt_context *context)
{
	uint64_t addresses[2];
	struct rmt_channel *channel = set_up_copies(probe, context, addresses);
	if (!channel)
		return probe->err->status;
	for (int i = 0; i < MAX_UNFINISHED - 2; i++)
		if (rmt_channel_copy(channel, addresses[RMT_MEMORY_VIDEO],
				     addresses[RMT_MEMORY_SYSTEM], STEP_SIZE, NULL, probe->err))
			return probe->err->status;
	clock_sleep_until(clock_now() + 300 * MILLISECOND);
	enum rmt_status status = check_run(&nvml_agrees_check, probe);
	struct rmt_channel_status after;
	rmt_channel_status(channel, &after);
	note(probe, "copies_done=%" PRIu64 " copies=%" PRIu64, after.completed, after.submitted);
	return status;
}

const struct check loaded_nvml_agrees_check = { "loaded_nvml_agrees",
						.with_context = loaded_nvml_agrees,
						.duration = 30 * SECOND, .touches_all_gpus = true,
						.is_active = true };

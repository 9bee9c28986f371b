// SPDX-License-Identifier: MIT
#include "lib/objects/bandwidth.h"

#include <string.h>

#include "lib/base/clock.h"

#define WAIT_SLICE (200 * MILLISECOND)
#define LONGEST_COPY (20 * SECOND)
#define CHUNK (16 * MIB)

const char *const direction_names[] = { "to_gpu", "within_gpu", "from_gpu" };

struct rig {
	struct bandwidth_test *test;
	struct rmt_channel *channel;
	/* Each direction copies from its own to the next, and the last back to the first. */
	struct rmt_memory *stops[DIRECTION_COUNT];
	uint64_t seed;
};

static enum rmt_status go_on(const struct rig *rig, enum direction direction, uint32_t round,
			     struct rmt_error *err)
{
	const struct bandwidth_test *test = rig->test;
	if (!test->progress || test->progress(test->context, direction, round))
		return RMT_OK;
	return fail(err, RMT_ERR_FAILED, "the measurement was given up");
}

/* No two words are alike, so a misplaced page shows. */
static uint64_t pattern(const struct rig *rig, size_t index)
{
	return (rig->seed + index) * UINT64_C(0x9e3779b97f4a7c15);
}

enum sweep {
	FILL,
	ERASE,
	VERIFY
};

static enum rmt_status sweep(const struct rig *rig, enum sweep task, enum direction direction,
			     struct rmt_error *err)
{
	uint8_t *bytes = rig->stops[TO_GPU]->window.address;
	uint32_t size = rig->test->size;
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = task == ERASE ? 0 : pattern(rig, at / sizeof(word));
		size_t length = MIN(sizeof(word), size - at);
		if (at % CHUNK == 0 &&
		    go_on(rig, direction, task == VERIFY ? rig->test->rounds : 0, err))
			return RMT_ERR_FAILED;
		if (task != VERIFY)
			memcpy(bytes + at, &word, sizeof(word));
		else if (memcmp(bytes + at, &word, length) != 0)
			return fail(err, RMT_ERR_FAILED,
				    "the copied data came back changed, first at byte %zu", at);
	}
	return RMT_OK;
}

static enum rmt_status time_copy(const struct rig *rig, enum direction direction, uint32_t round,
				 int64_t *took, struct rmt_error *err)
{
	uint64_t ticket = 0;
	int64_t began = clock_now();
	enum rmt_status status = channel_copy_unchecked(
		rig->channel, rig->stops[(direction + 1) % DIRECTION_COUNT]->gpu_address,
		rig->stops[direction]->gpu_address, rig->test->size, &ticket, err);
	while (!status) {
		status = rmt_channel_wait(rig->channel, ticket, WAIT_SLICE, err);
		*took = clock_now() - began;
		if (status != RMT_ERR_BUSY)
			break;
		status = *took < LONGEST_COPY
				 ? go_on(rig, direction, round, err)
				 : fail(err, RMT_ERR_TIMEOUT, "a copy did not finish within 20 s");
	}
	return status;
}

static enum rmt_status time_direction(const struct rig *rig, enum direction direction,
				      struct rmt_error *err)
{
	struct bandwidth_test *test = rig->test;
	int64_t took = 0;
	/* The first copy also fills the GPU's address caches, and is not counted. */
	enum rmt_status status = time_copy(rig, direction, 0, &took, err);
	test->total_time[direction] = 0;
	test->best_time[direction] = INT64_MAX;
	for (uint32_t round = 0; !status && round < test->rounds; round++) {
		status = go_on(rig, direction, round, err);
		if (!status)
			status = time_copy(rig, direction, round, &took, err);
		test->total_time[direction] += took;
		test->best_time[direction] = MIN(test->best_time[direction], took);
	}
	return status;
}

static enum rmt_status set_up(struct rmt_context *context, struct rig *rig, struct rmt_error *err)
{
	enum rmt_status status =
		channel_create(context, RMT_CHANNEL_COPY, ANY_INSTANCE, &rig->channel, err);
	for (enum direction stop = 0; !status && stop < DIRECTION_COUNT; stop++) {
		uint64_t address = 0;
		status = memory_create(context,
				       stop == TO_GPU ? RMT_MEMORY_SYSTEM : RMT_MEMORY_VIDEO,
				       rig->test->size, true, &rig->stops[stop], err);
		if (!status)
			status = rmt_memory_map(rig->stops[stop], &address, err);
	}
	return status ? status : memory_open_window(rig->stops[TO_GPU], err);
}

enum rmt_status bandwidth_measure(struct rmt_context *context, struct bandwidth_test *test,
				  struct rmt_error *err)
{
	struct rig rig = { .test = test, .seed = clock_wall() };
	enum rmt_status status = set_up(context, &rig, err);
	if (!status)
		status = sweep(&rig, FILL, TO_GPU, err);
	for (enum direction direction = 0; !status && direction < DIRECTION_COUNT; direction++) {
		if (direction == FROM_GPU)
			status = sweep(&rig, ERASE, direction, err);
		if (!status)
			status = time_direction(&rig, direction, err);
	}
	if (!status)
		status = sweep(&rig, VERIFY, FROM_GPU, err);
	channel_destroy(rig.channel);
	for (enum direction stop = 0; stop < DIRECTION_COUNT; stop++)
		memory_destroy(rig.stops[stop]);
	return status;
}

// SPDX-License-Identifier: MIT
/* Timed copies between system and video memory, whose data is checked. */
#pragma once

#include "lib/objects/channel.h"

enum direction {
	TO_GPU,
	WITHIN_GPU,
	FROM_GPU,
	DIRECTION_COUNT
};

extern const char *const direction_names[DIRECTION_COUNT];

struct bandwidth_test {
	uint32_t size;
	uint32_t rounds;
	/* Told before each round, and between other long steps; false gives up. May be NULL. */
	bool (*progress)(void *context, enum direction direction, uint32_t rounds_done);
	void *context;

	int64_t total_time[DIRECTION_COUNT], best_time[DIRECTION_COUNT];
};

/* Data goes to the GPU, across it and back, and must come out as it went in. It leaves nothing. */
enum rmt_status bandwidth_measure(struct rmt_context *context, struct bandwidth_test *test,
				  struct rmt_error *err);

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
	/* If not NULL, it is called before each round and other long step; false ends the test. */
	bool (*progress)(void *context, enum direction direction, uint32_t rounds_done);
	void *context;

	int64_t total_time[DIRECTION_COUNT], best_time[DIRECTION_COUNT];
};

/* Times copies to the GPU, within it and back, and checks the data. It frees all that it makes. */
enum rmt_status bandwidth_measure(struct rmt_context *context, struct bandwidth_test *test,
				  struct rmt_error *err);

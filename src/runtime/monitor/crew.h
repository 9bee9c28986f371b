// SPDX-License-Identifier: MIT
/* A board in shared memory, with a worker for each of its GPUs and one for NVML. */
#pragma once

#include "lib/telemetry/feed.h"
#include "runtime/worker/worker.h"

enum {
	NVML_WORKER = RMT_MAX_GPUS
};

struct crew {
	struct board *board;
	struct rm_chore chore; /* may be set before the start */
	struct worker workers[RMT_MAX_GPUS + 1];
	struct retries retries[RMT_MAX_GPUS + 1]; /* of workers that died */
};

/* Allocates the empty board. */
enum rmt_status crew_create(struct crew *crew, struct rmt_error *err);
/* A GPU that the inventory found hung gets no second worker. */
enum rmt_status crew_start(struct crew *crew, struct rmt_error *err);
/* Both replace workers that died, but never a stuck one. Each returns false if Ctrl-C came first.
 */
bool crew_await_first_reading(struct crew *crew);
bool crew_sleep_until(struct crew *crew, int64_t time);
/*
 * For a verdict: goes on past the deadline while calls keep coming back, and ends soon after one
 * has turned out stuck.
 */
void crew_await_answers(struct crew *crew);
/* As station_view(), with what is known of the workers added to the errors. */
void crew_view(struct crew *crew, size_t station, int64_t now, struct view *view);
void crew_free(struct crew *crew);

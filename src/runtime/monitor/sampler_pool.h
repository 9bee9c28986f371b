// SPDX-License-Identifier: MIT
/* A board in shared memory, with a worker for each of its GPUs and one for NVML. */
#pragma once

#include "lib/telemetry/feed.h"
#include "runtime/worker/worker.h"

enum {
	NVML_WORKER = RMT_MAX_GPUS
};

struct sampler_pool {
	struct reading_store *store;
	struct poll_hook poll_hook; /* may be set before the start */
	struct worker workers[RMT_MAX_GPUS + 1];
	struct retries retries[RMT_MAX_GPUS + 1]; /* of workers that died */
};

/* Allocates the empty board. */
enum rmt_status sampler_pool_create(struct sampler_pool *pool, struct rmt_error *err);
/* A GPU that the inventory found hung gets no second worker. */
enum rmt_status sampler_pool_start(struct sampler_pool *pool, struct rmt_error *err);
/* Both replace workers that died, but never a stuck one. Each returns false if Ctrl-C came first.
 */
bool sampler_pool_await_first_reading(struct sampler_pool *pool);
bool sampler_pool_sleep_until(struct sampler_pool *pool, int64_t time);
/*
 * For a verdict: goes on past the deadline while calls keep coming back, and ends soon after one
 * has turned out stuck.
 */
void sampler_pool_await_answers(struct sampler_pool *pool);
/* As gpu_slot_view(), with what is known of the workers added to the errors. */
void sampler_pool_view(struct sampler_pool *pool, size_t slot, int64_t now, struct view *view);
void sampler_pool_free(struct sampler_pool *pool);

// SPDX-License-Identifier: MIT
#include "runtime/monitor/sampler_pool.h"

#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

struct sampler {
	struct reading_store *store;
	struct gpu_slot *slot;
	struct poll_hook poll_hook;
};

static void feed_from_rm(void *context)
{
	const struct sampler *sampler = context;
	rm_feed_run(sampler->store, sampler->slot, sampler->poll_hook);
}

static void feed_from_nvml(void *store)
{
	nvml_feed_run(store, NULL);
}

static enum rmt_status start_worker(struct sampler_pool *pool, size_t position,
				    struct rmt_error *err)
{
	struct reading_store *store = pool->store;
	if (position == NVML_WORKER)
		return worker_start(&pool->workers[position], "NVML", feed_from_nvml, store, err);
	struct sampler sampler = { store, &store->slots[position], pool->poll_hook };
	char title[GPU_TITLE_SIZE];
	return worker_start(&pool->workers[position], gpu_title(&sampler.slot->gpu, title),
			    feed_from_rm, &sampler, err);
}

enum rmt_status sampler_pool_start(struct sampler_pool *pool, struct reading_store *store,
				   struct poll_hook hook, struct rmt_error *err)
{
	*pool = (struct sampler_pool){ store, hook };
	wakeup_use(&store->eventcount);
	for (size_t i = 0; i < store->slot_count; i++)
		if (!store->slots[i].gpu.is_unreachable && start_worker(pool, i, err))
			return RMT_ERR_FAILED;
	return RMT_OK;
}

static void abandon_sources(struct sampler_pool *pool, size_t position,
			    const struct rmt_error *cause)
{
	struct reading_store *store = pool->store;
	retries_postpone(&pool->retries[position], clock_now());
	if (position != NVML_WORKER) {
		gpu_slot_abandon(store, &store->slots[position], SOURCE_CONTROL, RMT_STATE_OK,
				 cause);
		return;
	}
	struct rmt_error why;
	error_set(&why, cause->status, "NVML failed: %s", cause->message);
	for (size_t i = 0; i < store->slot_count; i++)
		gpu_slot_abandon(store, &store->slots[i], SOURCE_NVML, RMT_STATE_OK, &why);
}

static bool is_needed(const struct reading_store *store, size_t position)
{
	if (position == NVML_WORKER)
		return nvml_feed_is_needed(store);
	return position < store->slot_count && !store->slots[position].gpu.is_unreachable;
}

static int64_t tend(struct sampler_pool *pool, size_t position)
{
	struct worker *worker = &pool->workers[position];
	struct rmt_error cause;
	if (worker_has_ended(worker)) {
		worker_explain_end(worker, &cause);
		workers_finish(worker, 1);
		wakeup_use(&pool->store->eventcount);
		if (position != NVML_WORKER || !pool->store->nvml_dismissed_until)
			abandon_sources(pool, position, &cause);
	}
	if (worker->pid || !is_needed(pool->store, position))
		return NEVER;
	if (clock_now() >= pool->retries[position].next && start_worker(pool, position, &cause))
		abandon_sources(pool, position, &cause);
	return worker->pid ? NEVER : pool->retries[position].next;
}

int64_t sampler_pool_tend(struct sampler_pool *pool)
{
	int64_t next_retry = NEVER;
	for (size_t i = 0; i < COUNT(pool->workers); i++) {
		int64_t retry = tend(pool, i);
		next_retry = MIN(next_retry, retry);
	}
	return next_retry;
}

void sampler_pool_stop(struct sampler_pool *pool)
{
	struct reading_store *store = pool->store;
	if (!store)
		return;
	int64_t now = clock_now();
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		pool->workers[i].is_stuck = source_slot_is_late(store, slot, SOURCE_CONTROL, now);
		pool->workers[NVML_WORKER].is_stuck |=
			source_slot_is_late(store, slot, SOURCE_NVML, now);
	}
	reading_store_stop(store);
	workers_finish(pool->workers, COUNT(pool->workers));
	pool->store = NULL;
}

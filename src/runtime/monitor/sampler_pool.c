// SPDX-License-Identifier: MIT
#include "runtime/monitor/sampler_pool.h"

#include <string.h>

#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

#define ANSWER_CHECK (50 * MILLISECOND)

enum {
	LONGEST_WAITS = 3 /* how many calls in a row may each come back just in time */
};

struct post {
	struct reading_store *store;
	struct gpu_slot *slot;
	struct poll_hook poll_hook;
};

enum rmt_status sampler_pool_create(struct sampler_pool *pool, struct rmt_error *err)
{
	*pool = (struct sampler_pool){ .store = shared_allocate(sizeof(*pool->store)) };
	return pool->store ? RMT_OK : fail(err, RMT_ERR_FAILED, "out of memory");
}

static void feed_from_rm(void *context)
{
	const struct post *post = context;
	rm_feed_run(post->store, post->slot, post->poll_hook);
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
	struct post post = { store, &store->slots[position], pool->poll_hook };
	char title[GPU_TITLE_SIZE];
	return worker_start(&pool->workers[position], gpu_title(&post.slot->gpu, title),
			    feed_from_rm, &post, err);
}

enum rmt_status sampler_pool_start(struct sampler_pool *pool, struct rmt_error *err)
{
	struct reading_store *store = pool->store;
	wakeup_use(&store->eventcount);
	for (size_t i = 0; i < store->slot_count; i++) {
		struct gpu_slot *slot = &store->slots[i];
		if (slot->gpu.is_unreachable)
			gpu_slot_abandon(store, slot, SOURCE_CONTROL, slot->gpu.state, NULL);
		else if (start_worker(pool, i, err))
			return RMT_ERR_FAILED;
	}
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

/* Takes over the lanes of a worker that died, and starts one where needed. Returns when to look
 * again. */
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

static bool wait_for(struct sampler_pool *pool, int64_t time)
{
	struct reading_store *store = pool->store;
	for (;;) {
		uint32_t rings = eventcount_read(&store->eventcount);
		if (wakeup_was_interrupted())
			return false;
		int64_t next_look = NEVER;
		for (size_t i = 0; i < COUNT(pool->workers); i++) {
			int64_t look = tend(pool, i);
			next_look = MIN(next_look, look);
		}
		int64_t now = clock_now();
		int64_t until = time ? time : reading_store_unsettled_until(store, now);
		if (until <= now)
			return true;
		wakeup_wait(&store->eventcount, rings, MIN(until, next_look));
	}
}

bool sampler_pool_await_first_reading(struct sampler_pool *pool)
{
	return wait_for(pool, 0);
}

bool sampler_pool_sleep_until(struct sampler_pool *pool, int64_t time)
{
	return wait_for(pool, time);
}

static bool is_stuck(const struct reading_store *store, const struct gpu_slot *slot, int64_t now)
{
	for (enum source_id source = 0; source < SOURCE_COUNT; source++)
		if (source_slot_response(store, slot, source, now) == RESPONSE_STUCK)
			return true;
	return false;
}

void sampler_pool_await_answers(struct sampler_pool *pool)
{
	const struct reading_store *store = pool->store;
	int64_t stuck = store->deadlines.stuck;
	int64_t until = clock_now() + LONGEST_WAITS * stuck;
	for (bool goes_on = wait_for(pool, 0); goes_on;) {
		int64_t now = clock_now();
		bool awaits_any = false;
		for (size_t i = 0; i < store->slot_count; i++) {
			/* Other calls that are stuck began at about the same time. */
			if (is_stuck(store, &store->slots[i], now))
				until = MIN(until, now + MAX(stuck / 8, SECOND));
			else
				awaits_any |= gpu_slot_is_unsettled(store, &store->slots[i], now);
		}
		goes_on = awaits_any && now < until && wait_for(pool, now + ANSWER_CHECK);
	}
}

void sampler_pool_view(struct sampler_pool *pool, size_t slot, int64_t now, struct view *view)
{
	const struct reading_store *store = pool->store;
	gpu_slot_view(store, &store->slots[slot], now, view);
	if (source_slot_is_late(store, &store->slots[slot], SOURCE_CONTROL, now))
		worker_explain_silence(&pool->workers[slot], &view->error);
	if (!source_slot_is_late(store, &store->slots[slot], SOURCE_NVML, now))
		return;
	worker_explain_silence(&pool->workers[NVML_WORKER], &view->nvml_error);
	if (view->error_is_nvmls)
		view->error = view->nvml_error;
}

void sampler_pool_free(struct sampler_pool *pool)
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
	shared_free(store, sizeof(*store));
	pool->store = NULL;
}

// SPDX-License-Identifier: MIT
/* Starts, replaces and ends a monitor's workers: one for each GPU, and one for NVML. */
#include <string.h>

#include "lib/base/util.h"
#include "runtime/monitor/monitor.h"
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

static enum rmt_status start_worker(struct monitor *monitor, size_t position, struct rmt_error *err)
{
	struct reading_store *store = monitor->store;
	if (position == NVML_WORKER)
		return worker_start(&monitor->workers[position], "NVML", feed_from_nvml, store,
				    err);
	struct sampler sampler = { store, &store->slots[position] };
	if (monitor->settings.follows_processes)
		sampler.poll_hook = (struct poll_hook){ user_watch_poll, &monitor->users };
	char title[GPU_TITLE_SIZE];
	return worker_start(&monitor->workers[position], gpu_title(&sampler.slot->gpu, title),
			    feed_from_rm, &sampler, err);
}

static bool is_needed(const struct reading_store *store, size_t position)
{
	if (position == NVML_WORKER)
		return nvml_feed_is_needed(store);
	return position < store->slot_count && !store->slots[position].gpu.is_unreachable;
}

static enum rmt_status create_store(struct monitor *monitor, const struct monitor_gpus *gpus,
				    struct rmt_error *err)
{
	const struct caller *caller = monitor->caller;
	struct reading_store *store = monitor->store = shared_allocate(sizeof(*store));
	if (!store)
		return fail_no_memory(err);
	store->settings = monitor->settings.readings;
	store->settings.sources = caller->sources;
	store->settings.wake = caller->wakes;
	store->inventory = *gpus->inventory;
	deadlines_begin(&store->deadlines, caller->limits.answer, caller->limits.start);
	if (caller->has_own_deadline)
		store->deadlines.stuck = caller->limits.answer;
	store->deadlines.times_each_step = store->settings.keeps_first_values;
	FOR_EACH_BIT(position, gpus->chosen) {
		const struct gpu *gpu = &store->inventory.gpus[position];
		struct gpu_slot *slot = reading_store_add(store, gpu, true);
		if (gpu->is_unreachable)
			gpu_slot_abandon(store, slot, SOURCE_CONTROL, gpu->state,
					 gpus->errors ? &gpus->errors[position] : NULL);
	}
	monitor->gpu_count = store->slot_count;
	return RMT_OK;
}

enum rmt_status monitor_start(struct monitor *monitor, const struct monitor_gpus *gpus,
			      struct rmt_error *err)
{
	monitor_stop(monitor);
	if (create_store(monitor, gpus, err))
		return RMT_ERR_FAILED;
	if (monitor->settings.follows_processes &&
	    user_watch_open(&monitor->users, monitor->store, err))
		return RMT_ERR_FAILED;
	wakeup_use(&monitor->store->eventcount);
	for (size_t i = 0; i < monitor->gpu_count; i++)
		if (is_needed(monitor->store, i) && start_worker(monitor, i, err))
			return RMT_ERR_FAILED;
	/* The workers are waiting for their GPUs meanwhile, so this adds no time. */
	if (monitor->settings.verdicts == VERDICTS_OF_HOST) {
		host_survey(gpus->inventory, gpus->driver_error, &monitor->node->host);
		monitor->last_survey = clock_now();
	}
	return RMT_OK;
}

void monitor_withhold_nvml(struct monitor *monitor)
{
	monitor->retries[NVML_WORKER].next = NEVER;
	monitor->users.next_nvml_query = NEVER;
}

/* Turns the values of a worker that died into gaps, and postpones its next start. */
static void abandon_sources(struct monitor *monitor, size_t position, const struct rmt_error *cause)
{
	struct reading_store *store = monitor->store;
	retries_postpone(&monitor->retries[position], clock_now());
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

/* Reaps one worker if it has ended, and starts it if it is needed. Returns when to try again. */
static int64_t tend(struct monitor *monitor, size_t position)
{
	struct worker *worker = &monitor->workers[position];
	struct rmt_error cause;
	if (worker_has_ended(worker)) {
		worker_explain_end(worker, &cause);
		workers_finish(worker, 1);
		wakeup_use(&monitor->store->eventcount);
		if (position != NVML_WORKER || !monitor->store->nvml_dismissed_until)
			abandon_sources(monitor, position, &cause);
	}
	if (worker->pid || !is_needed(monitor->store, position))
		return NEVER;
	if (clock_now() >= monitor->retries[position].next &&
	    start_worker(monitor, position, &cause))
		abandon_sources(monitor, position, &cause);
	return worker->pid ? NEVER : monitor->retries[position].next;
}

int64_t monitor_poll(struct monitor *monitor)
{
	int64_t next_retry = NEVER;
	for (size_t i = 0; i < COUNT(monitor->workers); i++) {
		int64_t retry = tend(monitor, i);
		next_retry = MIN(next_retry, retry);
	}
	return next_retry;
}

void monitor_stop(struct monitor *monitor)
{
	struct reading_store *store = monitor->store;
	if (!store)
		return;
	int64_t now = clock_now();
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		monitor->workers[i].is_stuck =
			source_slot_is_late(store, slot, SOURCE_CONTROL, now);
		monitor->workers[NVML_WORKER].is_stuck |=
			source_slot_is_late(store, slot, SOURCE_NVML, now);
	}
	reading_store_stop(store);
	workers_finish(monitor->workers, COUNT(monitor->workers));
	memset(monitor->retries, 0, sizeof(monitor->retries));
	if (monitor->settings.follows_processes)
		user_watch_close(&monitor->users);
	shared_free(store, sizeof(*store));
	monitor->store = NULL;
	monitor->gpu_count = 0;
	monitor->next_tick = 0;
}

// SPDX-License-Identifier: MIT
/* Starts, replaces and ends a monitor's workers: one for each GPU, and one for NVML. */
#include <signal.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/host/aside.h"
#include "lib/telemetry/nvml_rule.h"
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
	sampler.slot->sources[SOURCE_CONTROL].stopwatch.starting = false;
	if (monitor->settings.follows_processes)
		sampler.poll_hook = (struct poll_hook){ user_watch_poll, &monitor->users };
	return worker_start(&monitor->workers[position], gpu_title(&sampler.slot->gpu).text,
			    feed_from_rm, &sampler, err);
}

static const struct straggler *find_straggler(const struct monitor *monitor, size_t position)
{
	for (size_t i = 0; i < monitor->straggler_count; i++) {
		const struct straggler *straggler = &monitor->stragglers[i];
		if (straggler->is_nvml != (position == NVML_WORKER))
			continue;
		if (straggler->is_nvml ||
		    !compare_pci_addresses(straggler->address,
					   monitor->store->slots[position].gpu.address))
			return straggler;
	}
	return NULL;
}

static bool should_start(const struct monitor *monitor, size_t position)
{
	const struct reading_store *store = monitor->store;
	bool is_needed = position == NVML_WORKER
				 ? nvml_feed_is_needed(store)
				 : position < store->slot_count &&
					   !store->slots[position].gpu.is_unreachable;
	return is_needed && !find_straggler(monitor, position);
}

/* Keeps a GPU hung while its straggler is stuck. One that is still closing gets a start's time. */
static void time_straggler(struct monitor *monitor, size_t position)
{
	const struct straggler *straggler = find_straggler(monitor, position);
	struct stopwatch *watch =
		&monitor->store->slots[position].sources[SOURCE_CONTROL].stopwatch;
	if (straggler && straggler->overdue_since)
		watch->due = straggler->overdue_since;
	else if (straggler)
		stopwatch_starting(watch, &monitor->store->deadlines, true);
}

static void reap_stragglers(struct monitor *monitor)
{
	size_t before = monitor->straggler_count;
	monitor->straggler_count = 0;
	for (size_t i = 0; i < before; i++)
		if (!worker_has_ended(&monitor->stragglers[i].worker))
			monitor->stragglers[monitor->straggler_count++] = monitor->stragglers[i];
	monitor->users.withholds_nvml = find_straggler(monitor, NVML_WORKER);
}

/* `slot` is NULL for a worker that calls NVML. */
static void keep_straggler(struct monitor *monitor, struct worker *worker,
			   const struct gpu_slot *slot)
{
	if (!worker->pid || worker_has_ended(worker) ||
	    monitor->straggler_count == COUNT(monitor->stragglers))
		return;
	struct straggler *straggler = &monitor->stragglers[monitor->straggler_count++];
	*straggler = (struct straggler){ .worker.pid = worker->pid, .is_nvml = !slot };
	if (slot)
		straggler->address = slot->gpu.address;
	if (slot && worker->is_stuck)
		straggler->overdue_since = stopwatch_due(&slot->sources[SOURCE_CONTROL].stopwatch,
							 &monitor->store->deadlines);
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
	    user_watch_open(&monitor->users, monitor->store, monitor->settings.process_extras, err))
		return RMT_ERR_FAILED;
	wakeup_use(&monitor->store->eventcount);
	reap_stragglers(monitor);
	for (size_t i = 0; i < monitor->gpu_count; i++) {
		time_straggler(monitor, i);
		if (should_start(monitor, i) && start_worker(monitor, i, err))
			return RMT_ERR_FAILED;
	}
	/* The workers are waiting for their GPUs meanwhile, so this adds no time. */
	if (monitor->settings.verdicts == VERDICTS_OF_HOST) {
		host_survey(gpus->inventory, gpus->driver_error, &monitor->node->host);
		monitor->last_survey = clock_now();
	}
	return RMT_OK;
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

/* A worker that waits for a hung GPU cannot step aside by itself, and would hold up the reset. */
static bool is_in_the_way(const struct reading_store *store, size_t position)
{
	int64_t now = clock_now();
	if (position != NVML_WORKER)
		return store->first_tick &&
		       source_slot_is_late(store, &store->slots[position], SOURCE_CONTROL, now) &&
		       aside_is_asked(store->slots[position].gpu.address);
	for (size_t i = 0; i < store->slot_count; i++)
		if (source_slot_response(store, &store->slots[i], SOURCE_NVML, now))
			return nvml_must_step_aside(store);
	return false;
}

/* Reaps one worker if it has ended, and starts it if it is needed. Returns when to try again. */
static int64_t tend(struct monitor *monitor, size_t position)
{
	struct worker *worker = &monitor->workers[position];
	struct rmt_error cause;
	bool must_go = worker->pid && is_in_the_way(monitor->store, position);
	if (must_go && !worker_has_ended(worker))
		kill(worker->pid, SIGKILL);
	if (worker_has_ended(worker)) {
		if (must_go)
			error_set(
				&cause, RMT_ERR_BUSY,
				"a call that hung was ended, to make way for a change of the GPU");
		else
			worker_explain_end(worker, &cause);
		workers_finish(worker, 1);
		wakeup_use(&monitor->store->eventcount);
		if (position != NVML_WORKER || !monitor->store->nvml_dismissed_until)
			abandon_sources(monitor, position, &cause);
	}
	if (worker->pid || !should_start(monitor, position))
		return NEVER;
	if (clock_now() >= monitor->retries[position].next &&
	    start_worker(monitor, position, &cause))
		abandon_sources(monitor, position, &cause);
	return worker->pid ? NEVER : monitor->retries[position].next;
}

int64_t monitor_poll(struct monitor *monitor)
{
	int64_t next_retry = NEVER;
	reap_stragglers(monitor);
	for (size_t i = 0; monitor->store && i < COUNT(monitor->workers); i++) {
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
		keep_straggler(monitor, &monitor->workers[i], slot);
	}
	keep_straggler(monitor, &monitor->workers[NVML_WORKER], NULL);
	keep_straggler(monitor, &monitor->users.running_query.workers[0], NULL);
	reading_store_stop(store);
	workers_finish(monitor->workers, COUNT(monitor->workers));
	memset(monitor->retries, 0, sizeof(monitor->retries));
	if (monitor->settings.follows_processes)
		user_watch_close(&monitor->users);
	reap_stragglers(monitor);
	shared_free(store, sizeof(*store));
	monitor->store = NULL;
	monitor->gpu_count = 0;
	monitor->next_tick = 0;
}

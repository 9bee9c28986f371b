// SPDX-License-Identifier: MIT
#include "runtime/monitor/monitor.h"

#include <stdlib.h>

#include "lib/base/util.h"

/* A card can change hands on the bus without any sign from the driver. */
#define SURVEY_PERIOD (60 * SECOND)

enum rmt_status monitor_open(struct monitor *monitor, const struct caller *caller,
			     const struct monitor_settings *settings, struct rmt_error *err)
{
	*monitor = (struct monitor){ .settings = *settings, .caller = caller };
	if (settings->verdicts == VERDICTS_NONE)
		return RMT_OK;
	monitor->node = calloc(1, sizeof(*monitor->node));
	if (!monitor->node)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	monitor->node->host.expected = settings->expected_gpus;
	monitor->node->xids.since = settings->fault_expiry;
	return RMT_OK;
}

static enum rmt_status create_store(struct monitor *monitor, const struct monitor_gpus *gpus,
				    struct rmt_error *err)
{
	const struct caller *caller = monitor->caller;
	struct reading_store *store = monitor->store = shared_allocate(sizeof(*store));
	if (!store)
		return fail(err, RMT_ERR_FAILED, "out of memory");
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

static void survey_host(struct monitor *monitor, const struct rmt_error *driver_error)
{
	host_survey(&monitor->store->inventory, driver_error, &monitor->node->host);
	monitor->next_survey = clock_now() + SURVEY_PERIOD;
}

enum rmt_status monitor_start(struct monitor *monitor, const struct monitor_gpus *gpus,
			      struct rmt_error *err)
{
	struct poll_hook hook = { 0 };
	monitor_stop(monitor);
	if (create_store(monitor, gpus, err))
		return RMT_ERR_FAILED;
	if (monitor->settings.follows_processes &&
	    user_watch_open(&monitor->users, monitor->store, &hook, err))
		return RMT_ERR_FAILED;
	if (sampler_pool_start(&monitor->pool, monitor->store, hook, err))
		return RMT_ERR_FAILED;
	/* The workers are waiting for their GPUs meanwhile, so this adds no time. */
	if (monitor->settings.verdicts == VERDICTS_OF_HOST)
		survey_host(monitor, gpus->driver_error);
	return RMT_OK;
}

void monitor_withhold_nvml(struct monitor *monitor)
{
	monitor->pool.retries[NVML_WORKER].next = NEVER;
	monitor->users.next_nvml_query = NEVER;
}

void monitor_stop(struct monitor *monitor)
{
	if (!monitor->store)
		return;
	sampler_pool_stop(&monitor->pool);
	if (monitor->settings.follows_processes)
		user_watch_close(&monitor->users);
	shared_free(monitor->store, sizeof(*monitor->store));
	monitor->store = NULL;
	monitor->gpu_count = 0;
	monitor->next_tick = 0;
}

void monitor_close(struct monitor *monitor)
{
	monitor_stop(monitor);
	if (monitor->node)
		node_close(monitor->node);
	free(monitor->node);
	monitor->node = NULL;
}

void monitor_view(const struct monitor *monitor, size_t gpu, int64_t now, struct view *view)
{
	const struct reading_store *store = monitor->store;
	gpu_slot_view(store, &store->slots[gpu], now, view);
	if (source_slot_is_late(store, &store->slots[gpu], SOURCE_CONTROL, now))
		worker_explain_silence(&monitor->pool.workers[gpu], &view->error);
	if (!source_slot_is_late(store, &store->slots[gpu], SOURCE_NVML, now))
		return;
	worker_explain_silence(&monitor->pool.workers[NVML_WORKER], &view->nvml_error);
	if (view->error_is_nvmls)
		view->error = view->nvml_error;
}

static void update_verdicts(struct monitor *monitor, const struct view *views)
{
	struct node *node = monitor->node;
	/* The log is read after the views, since a GPU that has just failed has logged why. */
	node_read_log(node, monitor->settings.log_patience);
	int64_t now = clock_now();
	if (monitor->store && monitor->next_survey && now >= monitor->next_survey)
		survey_host(monitor, &node->host.driver_error);
	node_begin_views(node, monitor->store && reading_store_uses_nvml(monitor->store));
	for (size_t i = 0; i < monitor->gpu_count; i++) {
		struct view view;
		if (!views)
			monitor_view(monitor, i, now, &view);
		node_add_view(node, views ? &views[i] : &view);
	}
	node_end_views(node);
}

void monitor_snapshot(struct monitor *monitor, struct view *views)
{
	int64_t now = clock_now();
	for (size_t i = 0; views && i < monitor->gpu_count; i++)
		monitor_view(monitor, i, now, &views[i]);
	if (monitor->node)
		update_verdicts(monitor, views);
	if (monitor->store && monitor->settings.follows_processes)
		user_watch_update(&monitor->users, now);
}

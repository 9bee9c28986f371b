// SPDX-License-Identifier: MIT
#include "runtime/monitor/monitor.h"

#include <stdlib.h>

/* The PCI bus is listed again this often, since a card can change without the driver noticing. */
#define SURVEY_PERIOD (60 * SECOND)

enum rmt_status monitor_open(struct monitor *monitor, const struct caller *caller,
			     const struct monitor_settings *settings, struct rmt_error *err)
{
	*monitor = (struct monitor){ .settings = *settings, .caller = caller };
	if (settings->verdicts == VERDICTS_NONE)
		return RMT_OK;
	monitor->node = calloc(1, sizeof(*monitor->node));
	if (!monitor->node)
		return fail_no_memory(err);
	monitor->node->host.expected = settings->expected_gpus;
	monitor->node->xids.since = settings->fault_expiry;
	return RMT_OK;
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
		worker_explain_silence(&monitor->workers[gpu], &view->error);
	if (!source_slot_is_late(store, &store->slots[gpu], SOURCE_NVML, now))
		return;
	worker_explain_silence(&monitor->workers[NVML_WORKER], &view->nvml_error);
	if (view->error_is_nvmls)
		view->error = view->nvml_error;
}

static void update_verdicts(struct monitor *monitor, const struct view *views)
{
	struct node *node = monitor->node;
	/* The log is read after the views, since a GPU that has just failed has logged why. */
	node_read_log(node, monitor->settings.log_patience);
	int64_t now = clock_now();
	if (monitor->store && monitor->last_survey && now - monitor->last_survey >= SURVEY_PERIOD) {
		host_survey(&monitor->store->inventory, &node->host.driver_error, &node->host);
		monitor->last_survey = now;
	}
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

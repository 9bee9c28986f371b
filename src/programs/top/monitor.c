// SPDX-License-Identifier: MIT
#include "programs/top/monitor.h"

#include <string.h>

#include "commands/monitor/top.h"
#include "lib/base/util.h"
#include "lib/host/files.h"

/* Those that the health checks do not read anyway. */
#define SHOWN_FIELDS \
	(FIELD(MEM_USED_BYTES) | FIELD(MEM_TOTAL_BYTES) | FIELD(POWER_MW) | FIELD(SM_CLOCK_MHZ))
#define LOG_PATIENCE (100 * MILLISECOND)

int plot_percent(const struct rmt_reading *reading, enum plot plot)
{
	static const enum rmt_field parts[] = { RMT_GPU_UTILIZATION_PERCENT, RMT_MEM_USED_BYTES,
						RMT_POWER_MW };
	enum rmt_field whole = plot == PLOT_MEMORY ? RMT_MEM_TOTAL_BYTES : RMT_POWER_LIMIT_MW;
	int64_t scale = reading->gap[whole] ? 0 : reading->value[whole];
	if (plot == PLOT_UTILIZATION)
		scale = 100;
	if (reading->gap[parts[plot]] || scale <= 0)
		return NO_PERCENT;
	double percent = 100.0 * (double)reading->value[parts[plot]] / (double)scale;
	return (int)(MAX(0, MIN(percent, 100)) + 0.5);
}

static void update_gpu(struct monitor *monitor, size_t slot, int64_t now, bool is_tick)
{
	const struct gpu_slot *source = &monitor->pool.store->slots[slot];
	struct watched_gpu *gpu = &monitor->gpus[slot];
	sampler_pool_view(&monitor->pool, slot, now, &gpu->view);
	bool is_well = gpu->view.gpu.state == RMT_STATE_OK;
	gpu->is_starting = is_well && source->state == STATE_PENDING;
	gpu->is_resting = is_well && source->resting;
	reading_set_gaps(&gpu->view.reading, reading_fields_with(&gpu->view.reading, GAP_PENDING),
			 RMT_GAP_STALE);
	gpu->health = node_gpu_verdict(&monitor->node, &gpu->view);
	for (enum plot plot = 0; plot < PLOT_COUNT; plot++) {
		int8_t *history = gpu->history[plot];
		if (is_tick)
			memmove(history + 1, history, PLOT_LENGTH - 1);
		history[0] = (int8_t)plot_percent(&gpu->view.reading, plot);
	}
}

void monitor_update(struct monitor *monitor, int64_t now, bool is_tick)
{
	sampler_pool_sleep_until(&monitor->pool, now);
	node_read_log(&monitor->node, LOG_PATIENCE);
	node_learn(&monitor->node, monitor->pool.store, now);
	monitor->host_health = node_host_verdict(&monitor->node);
	for (size_t i = 0; i < monitor->gpu_count; i++)
		update_gpu(monitor, i, now, is_tick);
	user_watch_update(&monitor->users, now);
}

static void set_up_store(struct monitor *monitor, const struct invocation *call)
{
	struct reading_store *store = monitor->pool.store;
	store->settings = (struct store_settings){
		.fields = SHOWN_FIELDS | HEALTH_FIELDS,
		.labels = HEALTH_LABELS | BIT(LABEL_UUID),
		.sources = argument(call, &source_option).number,
		.interval = (int64_t)argument(call, &refresh_option).number,
		.saves_wakeups = true,
		.dismisses_nvml = true,
		.wake = argument(call, &wake_option).given,
	};
	store->inventory = monitor->targets.inventory;
	targets_begin_deadlines(call, &store->deadlines);
	FOR_EACH_BIT(position, monitor->targets.chosen) {
		struct watched_gpu *gpu = &monitor->gpus[monitor->gpu_count++];
		memset(gpu->history, NO_PERCENT, sizeof(gpu->history));
		reading_store_add(store, &store->inventory.gpus[position], true);
	}
}

enum rmt_status monitor_start(struct monitor *monitor, struct invocation *call,
			      struct rmt_error *err)
{
	targets_await_driver(call);
	enum rmt_status status = targets_find(call, &monitor->targets, err);
	if (!status && argument(call, &source_option).number == RMT_SOURCES_RM)
		status = require_rm(&monitor->targets, err);
	if (!status)
		status = sampler_pool_create(&monitor->pool, err);
	if (status)
		return status;
	set_up_store(monitor, call);
	monitor->is_simulated = host_access(SIMULATOR_MARK) == 0;
	node_survey(&monitor->node, &monitor->targets.inventory, NULL);
	status = user_watch_start(&monitor->users, &monitor->pool, err);
	return status ? status : sampler_pool_start(&monitor->pool, err);
}

void monitor_free(struct monitor *monitor)
{
	node_close(&monitor->node);
	user_watch_free(&monitor->users);
	sampler_pool_free(&monitor->pool);
}

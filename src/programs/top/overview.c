// SPDX-License-Identifier: MIT
#include "programs/top/overview.h"

#include <string.h>

#include "commands/monitor/top.h"
#include "lib/base/util.h"
#include "lib/host/files.h"

/* The fields that the screen needs beyond those of the health checks. */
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

void overview_update(struct overview *overview, bool is_tick)
{
	struct monitor *monitor = &overview->watch.monitor;
	monitor_poll(monitor);
	monitor_snapshot(monitor, overview->views);
	if (is_tick)
		process_table_name_pods(&monitor->users.table,
					argument(overview->watch.call, &pod_links_option).text);
	overview->host_health = node_host_verdict(monitor->node);
	for (size_t i = 0; i < monitor->gpu_count; i++) {
		struct watched_gpu *gpu = &overview->gpus[i];
		gpu->mig = user_watch_mig_devices(&monitor->users, i);
		gpu->health = node_gpu_verdict(monitor->node, gpu->view);
		for (enum plot plot = 0; plot < PLOT_COUNT; plot++) {
			int8_t *history = gpu->history[plot];
			if (is_tick)
				memmove(history + 1, history, PLOT_LENGTH - 1);
			history[0] = (int8_t)plot_percent(&gpu->view->reading, plot);
		}
	}
}

enum rmt_status overview_open(struct overview *overview, struct invocation *call,
			      struct rmt_error *err)
{
	const struct monitor_settings settings = {
		.readings = { .fields = SHOWN_FIELDS | HEALTH_FIELDS,
			      .labels = HEALTH_LABELS | BIT(LABEL_UUID),
			      .interval = (int64_t)argument(call, &refresh_option).number,
			      .saves_wakeups = true,
			      .dismisses_nvml = true },
		.follows_processes = true,
		.process_extras = LIST_MIG_DEVICES | LIST_USAGE,
		.verdicts = VERDICTS_OF_HOST,
		.log_patience = LOG_PATIENCE,
	};
	targets_await_driver(&call->caller);
	enum rmt_status status = watch_open(&overview->watch, call, settings, 0, err);
	overview->is_simulated = host_access(SIMULATOR_MARK) == 0;
	for (size_t i = 0; i < overview->watch.monitor.gpu_count; i++) {
		overview->gpus[i].view = &overview->views[i];
		memset(overview->gpus[i].history, NO_PERCENT, sizeof(overview->gpus[i].history));
	}
	return status;
}

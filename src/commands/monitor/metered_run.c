// SPDX-License-Identifier: MIT
#include "commands/monitor/metered_run.h"

#include "command/companion.h"
#include "runtime/worker/wakeup.h"

/* Before and after the program, samples come this often, to time the energy counter's steps. */
#define EDGE_INTERVAL (10 * MILLISECOND)
/* Beside the deadline, the time that counters get to move. */
#define STEP_PATIENCE (500 * MILLISECOND)

const struct command_option metering_interval_option = {
	INTERVAL_OPTION,
	.initial = "100ms",
	.least = 10 * MILLISECOND,
	.most = 10 * SECOND,
	.help = "Time between samples",
};

static bool take_sample(struct metered_run *run, bool (*is_urgent)(void))
{
	if (!watch_next(&run->watch, is_urgent))
		return false;
	for (size_t i = 0; i < run->gpu_count; i++)
		watch_view(&run->watch, i, &run->views[i]);
	return true;
}

static bool has_waited_enough(const struct metered_run *run, int64_t since)
{
	return run->watch.now > since + run->watch.call->caller.limits.answer + STEP_PATIENCE;
}

static bool prepare_meters(struct metered_run *run)
{
	/* The first reading waits for the slowest source, so parts of it are old by then. */
	if (!take_sample(run, NULL))
		return false;
	int64_t first = run->watch.now;
	monitor_set_interval(&run->watch.monitor, EDGE_INTERVAL);
	while (take_sample(run, NULL)) {
		bool are_ready = true;
		for (size_t i = 0; i < run->gpu_count; i++)
			are_ready &= energy_meter_prepare(&run->meters[i], &run->views[i].reading);
		if (are_ready || has_waited_enough(run, first))
			return true;
	}
	return false;
}

enum rmt_status metered_run_open(struct metered_run *run, struct invocation *call,
				 struct store_settings readings, struct rmt_error *err)
{
	readings.interval = (int64_t)argument(call, &metering_interval_option).number;
	readings.read_on_ticks = true;
	wakeup_catch_interrupts();
	enum rmt_status status =
		watch_open(&run->watch, call, (struct monitor_settings){ readings }, 0, err);
	run->gpu_count = run->watch.monitor.gpu_count;
	if (!status && !prepare_meters(run))
		status = fail(err, never_ok(call->caller.worst), "%.200s was not started, since %s",
			      *call->operands,
			      wakeup_was_interrupted() ? "a signal came first"
						       : "no GPU can be read");
	if (status)
		monitor_close(&run->watch.monitor);
	return status;
}

enum rmt_status metered_run_start(struct metered_run *run, int64_t began, struct rmt_error *err)
{
	struct invocation *call = run->watch.call;
	int64_t interval = run->watch.monitor.settings.readings.interval;
	run->began = began;
	for (size_t i = 0; i < run->gpu_count; i++)
		energy_meter_start(&run->meters[i], &run->views[i].reading, interval, began);
	enum rmt_status status = companion_start(call->operands, &call->program_status, err);
	if (status)
		monitor_close(&run->watch.monitor);
	return status;
}

static bool program_has_ended(void)
{
	return companion_end_time() != 0;
}

static bool take_paced_sample(struct metered_run *run)
{
	struct monitor *monitor = &run->watch.monitor;
	if (!program_has_ended()) {
		monitor_set_interval(monitor, monitor->settings.readings.interval);
		if (take_sample(run, program_has_ended))
			return true;
	}
	monitor_set_interval(monitor, EDGE_INTERVAL);
	return take_sample(run, NULL);
}

static void finish(struct metered_run *run)
{
	monitor_close(&run->watch.monitor);
	run->watch.call->program_status = companion_finish();
	run->ended = companion_end_time();
	for (size_t i = 0; i < run->gpu_count; i++)
		energy_meter_stop(&run->meters[i], run->began, run->ended);
}

bool metered_run_next(struct metered_run *run)
{
	if (run->is_complete || !take_paced_sample(run)) {
		finish(run);
		return false;
	}
	bool have_steps = true;
	run->ended = companion_end_time();
	for (size_t i = 0; i < run->gpu_count; i++)
		have_steps &= energy_meter_add(&run->meters[i], &run->views[i].reading,
					       run->watch.now, run->ended);
	run->is_complete = run->ended && (have_steps || has_waited_enough(run, run->ended));
	return true;
}

void row_set_sum(struct rows *rows, struct row *row, const char *name, const struct series *series,
		 double sum)
{
	enum rmt_gap gap = series->gap;
	if (!gap && !(sum >= 0 && sum < (double)INT64_MAX))
		gap = RMT_GAP_READ_ERROR;
	uint64_t number = gap ? 0 : (uint64_t)(sum + 0.5);
	value_set_origin(row_set_or_gap(rows, row, name, number, gap), series->origin);
}

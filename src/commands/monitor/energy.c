// SPDX-License-Identifier: MIT
/* The energy that each GPU uses while a command runs. */
#include <stdlib.h>

#include "command/companion.h"
#include "command/subcall.h"
#include "command/table.h"
#include "commands/monitor/energy_meter.h"
#include "commands/monitor/watch.h"
#include "lib/base/output_file.h"
#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

/* Beside the deadline, the time that counters get to move. */
#define STEP_PATIENCE (500 * MILLISECOND)
#define ESTIMATES "estimated_energy_mj,estimated_mean_power_mw,"

static const struct field energy_fields[] = {
	{ "energy_mj", "ENERGY", "Energy used while the command ran, by the driver's counter",
	  FIELD_UNSIGNED, UNIT_MILLIJOULES, ROLE_GAUGE },
	{ "mean_power_mw", "MEAN", "That energy over the command's time", FIELD_UNSIGNED,
	  UNIT_MILLIWATTS, ROLE_GAUGE },
	{ "estimated_energy_mj", "ESTIMATED-ENERGY",
	  "The integral of sampled power; shown where a GPU's counter gives nothing",
	  FIELD_UNSIGNED, UNIT_MILLIJOULES, ROLE_GAUGE },
	{ "estimated_mean_power_mw", "ESTIMATED-MEAN", "The mean of sampled power; likewise",
	  FIELD_UNSIGNED, UNIT_MILLIWATTS, ROLE_GAUGE },
	{ "peak_power_mw", "PEAK", "The highest sample of power", FIELD_UNSIGNED, UNIT_MILLIWATTS,
	  ROLE_GAUGE },
	{ "throttled_ns", "THROTTLED",
	  "Time in which heat or a hardware brake held the clocks down, by samples", FIELD_UNSIGNED,
	  UNIT_NANOSECONDS, ROLE_GAUGE },
	{ "duration_ns", "DURATION", "How long the command ran", FIELD_UNSIGNED, UNIT_NANOSECONDS,
	  ROLE_GAUGE },
	{ "measured_ns", "MEASURED",
	  "The time that the figures cover: the command's, if there are any", FIELD_UNSIGNED,
	  UNIT_NANOSECONDS, ROLE_GAUGE },
	{ 0 },
};

static const struct command_option output_option = {
	.name = "output",
	.key = 'o',
	.type = OPTION_TEXT,
	.value_name = "FILE",
	.help = "Write the rows there, or to /dev/stderr, instead of after the command's output",
};

static const struct command_option period_option = {
	.name = "interval",
	.key = 'i',
	.type = OPTION_DURATION,
	.initial = "100ms",
	.least = 10 * MILLISECOND,
	.most = 10 * SECOND,
	.help = "Time between samples",
};

struct metering {
	struct subcall sub;
	struct inventory inventory;
	size_t count, ticks;
	struct view views[RMT_MAX_GPUS]; /* of the latest tick */
	struct energy_meter meters[RMT_MAX_GPUS];
	struct labels labels[RMT_MAX_GPUS]; /* from before the command, when the GPU was well */
	int64_t tick_time, first_tick, began, ended;
};

static field_set fields_needed(const struct invocation *call)
{
	field_set fields = NO_FIELDS;
	if (invocation_wants(call, "energy_mj") || invocation_wants(call, "mean_power_mw"))
		fields |= FIELD(ENERGY_COUNTER_MJ);
	if (invocation_wants(call, "throttled_ns"))
		fields |= FIELD(CLOCKS_EVENT_REASONS);
	if (invocation_wants(call, "estimated_energy_mj") ||
	    invocation_wants(call, "estimated_mean_power_mw") ||
	    invocation_wants(call, "peak_power_mw") ||
	    (invocation_wants(call, "measured_ns") && !has_field(fields, RMT_ENERGY_COUNTER_MJ)))
		fields |= FIELD(POWER_MW) | FIELD(POWER_INSTANT_MW);
	return fields;
}

static void keep_view(struct invocation *call, const struct inventory *inventory,
		      const struct view *view)
{
	struct metering *metering = (struct metering *)call;
	if (!metering->ticks)
		metering->inventory = *inventory;
	if (!metering->tick_time) {
		metering->tick_time = clock_now();
		metering->count = 0;
	}
	metering->views[metering->count++] = *view;
}

static enum rmt_status start(struct metering *metering, struct rmt_error *err)
{
	int64_t began = clock_now();
	struct invocation *outer = metering->sub.outer;
	int64_t interval = (int64_t)argument(outer, &period_option).number;
	for (size_t i = 0; i < metering->count; i++) {
		energy_meter_start(&metering->meters[i], &metering->views[i].reading, interval,
				   began);
		metering->labels[i] = metering->views[i].labels;
	}
	enum rmt_status status = companion_start(outer->operands, &outer->program_status, err);
	metering->began = status ? 0 : began;
	return status;
}

static enum rmt_status take_tick(struct invocation *call, struct rmt_error *err)
{
	struct metering *metering = (struct metering *)call;
	int64_t now = metering->tick_time;
	metering->tick_time = 0;
	/* The first reading waits for the slowest source, so parts of it are old by then. */
	if (!metering->ticks++) {
		metering->first_tick = now;
		return RMT_OK;
	}
	int64_t ended = metering->began ? companion_end_time() : 0;
	bool has_steps = true;
	for (size_t i = 0; i < metering->count; i++) {
		struct energy_meter *meter = &metering->meters[i];
		const struct rmt_reading *reading = &metering->views[i].reading;
		has_steps &= metering->began ? energy_meter_add(meter, reading, now, ended)
					     : energy_meter_prepare(meter, reading);
	}
	int64_t patience = (int64_t)argument(call, &deadline_option).number + STEP_PATIENCE;
	if (!metering->began)
		return has_steps || now > metering->first_tick + patience ? start(metering, err)
									  : RMT_OK;
	call->is_closed = ended && (has_steps || now > ended + patience);
	return RMT_OK;
}

static int64_t choose_pace(struct invocation *call)
{
	return energy_meter_pace(call, ((struct metering *)call)->began);
}

static enum rmt_status take_readings(struct invocation *call, struct rmt_error *err)
{
	return watch_paced(call, fields_needed(((struct subcall *)call)->outer), keep_view,
			   choose_pace, err);
}

static const struct command sampling_command = {
	.noun = "energy",
	.options = OPTIONS(&device_option, &fields_option, &interval_option, &source_option,
			   WAITING_OPTIONS),
	.fields = FIELD_GROUPS(gpu_fields),
	.streams = true,
	.run = take_readings,
};

static void add_row(struct invocation *call, const struct metering *metering, size_t i)
{
	struct rows *rows = &call->rows;
	const struct series *counter = &metering->meters[i].counter;
	const struct series *power = &metering->meters[i].power;
	const struct series *throttled = &metering->meters[i].throttled;
	const struct series *measured = counter->gap ? power : counter;
	double duration = (double)MAX(metering->ended - metering->began, 1);
	double mean = energy_meter_mean(&metering->meters[i]);
	struct row *row = add_gpu_row(call, &metering->inventory, &metering->views[i].gpu,
				      &metering->labels[i]);
	row_set_sum(rows, row, "energy_mj", counter, mean * duration / SECOND);
	row_set_sum(rows, row, "mean_power_mw", counter, mean);
	row_set_sum(rows, row, "estimated_energy_mj", power,
		    series_mean(power) * duration / SECOND);
	row_set_sum(rows, row, "estimated_mean_power_mw", power, series_mean(power));
	row_set_sum(rows, row, "peak_power_mw", power, (double)power->peak);
	row_set_sum(rows, row, "throttled_ns", throttled, series_mean(throttled) * duration);
	row_set_sum(rows, row, "measured_ns", measured, duration);
	row_set(rows, row, "duration_ns", metering->ended - metering->began);
}

static enum rmt_status report_energy(struct invocation *call, struct metering *metering,
				     struct rmt_error *err)
{
	bool needs_estimates = false;
	bool has_counts = false;
	bool was_too_brief = false;
	for (size_t i = 0; i < metering->count; i++) {
		struct energy_meter *meter = &metering->meters[i];
		energy_meter_stop(meter, metering->began, metering->ended);
		was_too_brief |= meter->was_too_brief;
		add_row(call, metering, i);
		needs_estimates |= meter->counter.gap && !meter->power.gap;
		has_counts |= !meter->counter.gap;
		if (meter->was_reset)
			remark(call, &metering->views[i].gpu,
			       "its energy counter was reset while the command ran");
	}
	if (was_too_brief)
		remark(call, NULL,
		       "the command ended too soon for the energy counter; repeat its work in a "
		       "loop to measure it");
	if (has_counts && !needs_estimates) {
		invocation_hide(call, "estimated_energy_mj");
		invocation_hide(call, "estimated_mean_power_mw");
	}
	return invocation_emit(call, err);
}

static enum rmt_status measure(struct invocation *call, struct metering *metering,
			       struct rmt_error *err)
{
	const char *labels = wanted_labels(call) ? "uuid,name" : "index";
	struct subcall *sub = &metering->sub;
	enum rmt_status status =
		subcall_begin(sub, call, &sampling_command, labels, take_tick, err);
	if (!status)
		status = invocation_give(&sub->call, &interval_option,
					 argument(call, &period_option).text, err);
	if (!status)
		status = subcall_run(sub, err);
	if (metering->began) {
		call->program_status = companion_finish();
		metering->ended = companion_end_time();
	}
	if (status)
		return status;
	if (!metering->began)
		return fail(err, never_ok(call->worst), "%.200s was not started, since %s",
			    *call->operands,
			    wakeup_was_interrupted() ? "a signal came first"
						     : "no GPU can be read");
	return report_energy(call, metering, err);
}

static enum rmt_status run_energy(struct invocation *call, struct rmt_error *err)
{
	const char *path = argument(call, &output_option).text;
	struct output_file file = { 0 };
	if (path) {
		enum rmt_status status = output_file_open_with(
			&file, path, (struct output_options){ .uses.program = call->operands },
			err);
		if (status)
			return status;
		call->report.out = file.stream;
	}
	companion_prepare();
	struct metering *metering = calloc(1, sizeof(*metering));
	enum rmt_status status = metering ? measure(call, metering, err)
					  : fail(err, RMT_ERR_FAILED, "out of memory");
	if (!status && file.stream)
		status = companion_commit(call, &file, call->program_status != 0, err);
	output_file_close(&file);
	free(metering);
	if (!status)
		companion_share_fate();
	return status;
}

const struct command energy_command = {
	.noun = "energy",
	.summary = "Measure the energy that each GPU uses while a command runs",
	.details =
		"A row covers the whole GPU, whoever else uses it. Signals go to the command, and "
		"its exit status is passed on unless that is 0.",
	.example = "rmtool energy -- ./train",
	.options = OPTIONS(&device_option, OUTPUT_OPTIONS, &output_option, &period_option,
			   WAITING_OPTIONS, &source_option),
	.operands = "-- COMMAND [ARGUMENT...]",
	.least_operands = 1,
	.runs_a_program = true,
	.subject = "command",
	.fields = FIELD_GROUPS(gpu_fields, energy_fields),
	.table_columns = "index,pci_address,minor,state,energy_mj,mean_power_mw," ESTIMATES
			 "peak_power_mw,throttled_ns,duration_ns",
	.run = run_energy,
};

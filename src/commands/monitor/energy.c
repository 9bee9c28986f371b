// SPDX-License-Identifier: MIT
/* The energy that each GPU uses while a command runs. */
#include <stdlib.h>

#include "command/companion.h"
#include "command/table.h"
#include "commands/monitor/metered_run.h"
#include "lib/base/output_file.h"
#include "lib/base/util.h"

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
	OUTPUT_FILE_OPTION,
	.help = "Write the rows there, or to /dev/stderr, instead of after the command's output",
};

struct metering {
	struct metered_run run;
	struct labels labels[RMT_MAX_GPUS]; /* from before the command, when the GPU was well */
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

static void add_row(struct invocation *call, const struct metering *metering, size_t i)
{
	const struct metered_run *run = &metering->run;
	struct rows *rows = &call->rows;
	const struct series *counter = &run->meters[i].counter;
	const struct series *power = &run->meters[i].power;
	const struct series *throttled = &run->meters[i].throttled;
	const struct series *measured = counter->gap ? power : counter;
	double duration = (double)MAX(run->ended - run->began, 1);
	double mean = energy_meter_mean(&run->meters[i]);
	struct row *row = add_gpu_row(call, &run->watch.targets.inventory, &run->views[i].gpu,
				      &metering->labels[i]);
	row_set_sum(rows, row, "energy_mj", counter, mean * duration / SECOND);
	row_set_sum(rows, row, "mean_power_mw", counter, mean);
	row_set_sum(rows, row, "estimated_energy_mj", power,
		    energy_meter_estimate(&run->meters[i], run->ended - run->began));
	row_set_sum(rows, row, "estimated_mean_power_mw", power, series_mean(power));
	row_set_sum(rows, row, "peak_power_mw", power, (double)power->peak);
	row_set_sum(rows, row, "throttled_ns", throttled, series_mean(throttled) * duration);
	row_set_sum(rows, row, "measured_ns", measured, duration);
	row_set(rows, row, "duration_ns", run->ended - run->began);
}

static enum rmt_status report_energy(struct invocation *call, const struct metering *metering,
				     struct rmt_error *err)
{
	const struct metered_run *run = &metering->run;
	bool needs_estimates = false;
	bool has_counts = false;
	bool was_too_brief = false;
	for (size_t i = 0; i < run->gpu_count; i++) {
		const struct energy_meter *meter = &run->meters[i];
		was_too_brief |= meter->was_too_brief;
		add_row(call, metering, i);
		needs_estimates |= meter->counter.gap && !meter->power.gap;
		has_counts |= !meter->counter.gap;
		if (meter->was_reset)
			remark(call, &run->views[i].gpu,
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
	struct metered_run *run = &metering->run;
	const struct store_settings readings = { fields_needed(call),
						 .labels = wanted_labels(call) };
	if (metered_run_open(run, call, readings, err) || metered_run_start(run, clock_now(), err))
		return err->status;
	for (size_t i = 0; i < run->gpu_count; i++)
		metering->labels[i] = run->views[i].labels;
	while (metered_run_next(run))
		continue;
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
	enum rmt_status status = metering ? measure(call, metering, err) : fail_no_memory(err);
	if (!status && file.stream)
		status = companion_commit(call, &file, call->program_status != 0, err);
	output_file_close(&file);
	free(metering);
	if (!status)
		companion_share_fate();
	return status;
}

const struct command energy_command = {
	.name = "energy",
	.summary = "Measure the energy that each GPU uses while a command runs",
	.details =
		"A row covers the whole GPU, whoever else uses it. Signals go to the command, and "
		"its exit status is passed on unless that is 0.",
	.example = "rmtool energy -- ./train",
	.options = OPTIONS(&device_option, OUTPUT_OPTIONS, &output_option,
			   &metering_interval_option, WAITING_OPTIONS, &source_option),
	.operands = "-- COMMAND [ARGUMENT...]",
	.least_operands = 1,
	.runs_a_program = true,
	.subject = "command",
	.fields = FIELD_GROUPS(gpu_fields, energy_fields),
	.table_columns = "index,pci_address,minor,state,energy_mj,mean_power_mw," ESTIMATES
			 "peak_power_mw,throttled_ns,duration_ns",
	.run = run_energy,
};

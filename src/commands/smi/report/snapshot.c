// SPDX-License-Identifier: MIT
#include "commands/smi/report/snapshot.h"

#include <limits.h>
#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/telemetry/nvml_rule.h"
#include "runtime/worker/wakeup.h"

/* A driver whose version is unknown passes for the newest. */
static struct driver_release release_of(const char *version)
{
	char *rest = NULL;
	unsigned branch = strtoul(version, &rest, 10);
	return (struct driver_release){ branch ? branch : UINT_MAX,
					*rest == '.' ? strtoul(rest + 1, NULL, 10) : 0 };
}

bool snapshot_driver_is_from(const struct smi_snapshot *snapshot, struct driver_release release)
{
	struct driver_release driver = snapshot->driver;
	return driver.branch == release.branch ? driver.minor >= release.minor
					       : driver.branch > release.branch;
}

enum rmt_status snapshot_want(struct smi_snapshot *snapshot, const struct smi_column *column,
			      struct rmt_error *err)
{
	bool is_deprecated =
		column->deprecated_from && snapshot->driver.branch >= column->deprecated_from;
	if (!column->field || is_deprecated)
		return RMT_OK;
	return invocation_add_column(snapshot->call, column->field, err);
}

/* Until the first values are taken, no GPU is known to. */
static bool counts_errors_by_place(const struct smi_snapshot *snapshot, size_t index)
{
	if (index >= snapshot->gpu_count || !(snapshot->wanted_lists & BIT(OF_ECC_PLACES)))
		return false;
	const struct value *capability =
		row_value(&snapshot->call->rows, snapshot->gpus[index].row, "compute_capability");
	return !capability->gap && capability->number < TURING;
}

/* Few GPUs have MIG devices or errors by place, and NVML is not started for the others' sake. */
static uint32_t find_gpus_with_lists(const struct smi_snapshot *snapshot)
{
	const struct targets *targets = &snapshot->watch.targets;
	bool wants_others = snapshot->wanted_lists & ~(BIT(OF_MIG_DEVICES) | BIT(OF_ECC_PLACES));
	uint32_t positions = 0;
	size_t index = 0;
	FOR_EACH_BIT(position, targets->chosen) {
		bool has_mig = (snapshot->wanted_lists & BIT(OF_MIG_DEVICES)) &&
			       snapshot->processes->gpus[position].has_mig;
		bool has_others = counts_errors_by_place(snapshot, index++) || wants_others;
		if (has_mig ||
		    (has_others && can_be_asked(&snapshot->call->caller,
						&targets->inventory.gpus[position], true)))
			positions |= BIT(position);
	}
	return positions;
}

/* Starts the worker for NVML's lists, unless it runs already or the GPUs have yet to answer. */
static void ask_nvml(struct smi_snapshot *snapshot)
{
	const struct inventory *inventory = &snapshot->watch.targets.inventory;
	const struct caller *caller = &snapshot->call->caller;
	struct rmt_error *error = &snapshot->nvml_error;
	if (snapshot->nvml.positions)
		return;
	*error = (struct rmt_error){ 0 };
	snapshot->nvml_positions = find_gpus_with_lists(snapshot);
	if (!snapshot->nvml_positions)
		return;
	enum rmt_gap gap = targets_find_nvml_obstacle(caller, &snapshot->watch.targets, error);
	if (!gap)
		gap = nvml_find_store_obstacle(snapshot->watch.monitor.store, true, error);
	if (!gap)
		gap = gap_of_status(question_start_nvml(
			&snapshot->nvml, caller, inventory, snapshot->nvml_positions,
			&nvml_lists_question, &snapshot->wanted_lists, error));
	snapshot->nvml_gap = gap == GAP_PENDING ? RMT_GAP_TIMEOUT : gap;
}

static enum rmt_status begin_lists(struct smi_snapshot *snapshot, struct rmt_error *err)
{
	if (snapshot->wants_processes &&
	    process_list_take(&snapshot->call->caller, &snapshot->watch.targets,
			      LIST_PROCESSES | LIST_NAMES, &snapshot->processes, err))
		return err->status;
	ask_nvml(snapshot);
	return RMT_OK;
}

static void await_nvml(struct smi_snapshot *snapshot)
{
	struct rmt_error *error = &snapshot->nvml_error;
	bool was_late = snapshot->watch.targets.is_nvml_late;
	ask_nvml(snapshot);
	if (snapshot->nvml.positions) {
		worker_call_wait(&snapshot->nvml);
		worker_call_reply(&snapshot->nvml, 0, error);
		snapshot->nvml_gap = gap_of_status(error->status);
		snapshot->watch.targets.is_nvml_late = error->status == RMT_ERR_TIMEOUT;
	}
	/* The monitor may have told of the same failure, in other words. */
	if (error->status != snapshot->said_of_nvml &&
	    error->status != snapshot->watch.said_of_nvml.status && !was_late)
		watch_mention_nvml(&snapshot->watch, error);
	snapshot->said_of_nvml = error->status;
}

/*
 * Fills a row for each GPU. The lists then leave alone what the monitor finds sick or lets sleep.
 */
static void take_values(struct smi_snapshot *snapshot)
{
	struct watch *watch = &snapshot->watch;
	const struct rows *rows = &snapshot->call->rows;
	snapshot->time = clock_wall();
	snapshot->gpu_count = 0;
	targets_retry_hung(&snapshot->call->caller, &watch->targets);
	FOR_EACH_BIT(position, watch->targets.chosen) {
		struct gpu *gpu = &watch->targets.inventory.gpus[position];
		struct view view;
		watch_view(watch, snapshot->gpu_count, &view);
		smi_add_gpu_row(snapshot->call, &watch->targets.inventory, &view);
		if (rows->out_of_memory)
			return;
		snapshot->gpus[snapshot->gpu_count++] =
			(struct smi_gpu){ rows->items[rows->count - 1],
					  view.gpu.state == RMT_STATE_HUNG, view_diagnosis(&view) };
		if (gpu->state == RMT_STATE_OK || gpu->state == RMT_STATE_ASLEEP)
			gpu->state = view.is_resting ? RMT_STATE_ASLEEP : view.gpu.state;
	}
}

static void take_lists(const struct smi_snapshot *snapshot, unsigned position, struct smi_gpu *gpu)
{
	gpu->processes = snapshot->processes ? &snapshot->processes->gpus[position] : NULL;
	if (!(snapshot->nvml_positions & BIT(position)))
		gpu->lists_gap = targets_gap(&snapshot->watch.targets, position);
	else if (snapshot->nvml_gap)
		gpu->lists_gap = snapshot->nvml_gap;
	else
		gpu->lists = question_nvml_answer(&snapshot->nvml, &nvml_lists_question, position,
						  &gpu->lists_gap);
}

static void end_lists(struct smi_snapshot *snapshot)
{
	const struct watch *watch = &snapshot->watch;
	size_t index = 0;
	await_nvml(snapshot);
	FOR_EACH_BIT(position, watch->targets.chosen) {
		const struct rmt_error *error = &watch->targets.errors[position];
		take_lists(snapshot, position, &snapshot->gpus[index]);
		/* The listing's error is told once, unless the monitor has told of that GPU. */
		if (error->status && !watch->said[index].error && !(snapshot->said & BIT(position)))
			complain(snapshot->call, &watch->targets.inventory.gpus[position], error);
		snapshot->said |= error->status ? BIT(position) : 0;
		index++;
	}
}

/* nvidia-smi has an exit status for each of these faults, and node checks rely on them. */
static void pass_on_diagnoses(const struct smi_snapshot *snapshot)
{
	static const struct {
		int diagnosis, status;
	} gravest_last[] = { { NVML_BAD_INFOROM, 14 },
			     { NVML_NO_INTERRUPTS, 10 },
			     { NVML_NO_POWER, 8 } };
	struct invocation *call = snapshot->call;
	for (size_t fault = 0; fault < COUNT(gravest_last); fault++)
		for (size_t i = 0; i < snapshot->gpu_count; i++)
			if (snapshot->gpus[i].diagnosis == gravest_last[fault].diagnosis)
				call->program_status = gravest_last[fault].status;
	if (call->caller.worst == RMT_ERR_GPU_LOST || call->caller.worst == RMT_ERR_TIMEOUT)
		call->program_status = 0;
}

static void clear(struct smi_snapshot *snapshot)
{
	rows_clear(&snapshot->call->rows);
	worker_call_free(&snapshot->nvml);
	process_list_free(snapshot->processes);
	snapshot->processes = NULL;
}

/* The first lists are read while the samplers start. Later ones are read after each tick. */
static enum rmt_status show_each(struct smi_snapshot *snapshot, struct snapshot_form form,
				 struct rmt_error *err)
{
	struct invocation *call = snapshot->call;
	enum rmt_status status = begin_lists(snapshot, err);
	while (!status && !call->is_closed && watch_next(&snapshot->watch, NULL)) {
		take_values(snapshot);
		if (call->rows.out_of_memory)
			return fail_no_memory(err);
		if (snapshot->watch.sample_count > 1 && begin_lists(snapshot, err))
			return err->status;
		end_lists(snapshot);
		form.print(snapshot, form.context);
		pass_on_diagnoses(snapshot);
		status = smi_flush(call, err);
		clear(snapshot);
	}
	return status;
}

static enum rmt_status start(struct smi_snapshot *snapshot, struct snapshot_form form,
			     struct rmt_error *err)
{
	struct invocation *call = snapshot->call;
	call->report.stream = smi_interval(call) != 0;
	if (call->report.stream)
		wakeup_catch_interrupts();
	if (watch_find(&snapshot->watch, call, err))
		return err->status;
	snapshot->driver = release_of(snapshot->watch.targets.inventory.driver_version);
	invocation_use_fields(call, smi_gpu_fields);
	if (invocation_add_column(call, "cuda_version", err) ||
	    form.choose(snapshot, form.context, err))
		return err->status;
	struct store_settings readings = smi_readings(call);
	if (!call->report.stream)
		readings.interval = SECOND;
	readings.labels = wanted_labels(call);
	readings.read_on_ticks = true;
	return watch_start(&snapshot->watch, (struct monitor_settings){ readings },
			   !call->report.stream, err);
}

enum rmt_status snapshot_show(struct invocation *call, struct snapshot_form form,
			      struct rmt_error *err)
{
	struct smi_snapshot snapshot = { call };
	enum rmt_status status = start(&snapshot, form, err);
	if (!status)
		status = show_each(&snapshot, form, err);
	clear(&snapshot);
	monitor_close(&snapshot.watch.monitor);
	return status;
}

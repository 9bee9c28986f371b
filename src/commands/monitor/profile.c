// SPDX-License-Identifier: MIT
/* A command's kernels and copies, on one time line with its GPUs' readings. */
#include "commands/monitor/profile.h"

#include <inttypes.h>
#include <stdlib.h>

#include "command/companion.h"
#include "command/table.h"
#include "commands/monitor/cudasw.h"
#include "features/profile/trace_file.h"
#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/clock_reasons.h"

enum {
	UNKNOWN_GPU = RMT_MAX_GPUS,
	FILE_BUFFER_SIZE = 256 << 10,
};

static const enum rmt_field counters[] = {
	RMT_GPU_UTILIZATION_PERCENT, RMT_SM_CLOCK_MHZ, RMT_MEM_CLOCK_MHZ, RMT_POWER_MW,
	RMT_POWER_INSTANT_MW,
};

static const struct command_option output_option = {
	OUTPUT_FILE_OPTION,
	.required = true,
	.help = "Where the trace goes",
};

static const struct command_option top_option = {
	.name = "top",
	.type = OPTION_INTEGER,
	.initial = "5",
	.least = 1,
	.most = BUSY_LONG_GAPS,
	.help = "Kernels and idle gaps to name for each GPU",
};

struct sampled_gpu {
	const struct view *view; /* of the latest sample; NULL if the GPU was not chosen */
	const struct energy_meter *meter;
	int64_t written[COUNT(counters)]; /* the time of each counter's latest point */
	char condition[REASON_LIST_SIZE];
	int64_t condition_since;
};

struct profiling {
	struct invocation *call;
	struct metered_run run;
	const struct inventory *inventory;
	struct sampled_gpu gpus[RMT_MAX_GPUS]; /* by position in the inventory */
	struct output_file file;
	struct trace_file trace;
	struct collector collector;
	/* Only the collector's thread touches these while it runs. */
	struct gpu_work *work[RMT_MAX_GPUS + 1];
	bool is_left_out[RMT_MAX_GPUS]; /* it had work, but --device did not choose it */
	char titles[RMT_MAX_GPUS + 1][VALUE_TEXT_SIZE];
	char file_buffer[FILE_BUFFER_SIZE];
};

static size_t position_of(const struct inventory *inventory, const struct pci_address *address)
{
	for (size_t i = 0; address && i < inventory->count; i++)
		if (compare_pci_addresses(inventory->gpus[i].address, *address) == 0)
			return i;
	return UNKNOWN_GPU;
}

static void take_work(void *context, struct trace_feed *feed, const struct work *work)
{
	struct profiling *profiling = context;
	const struct record *record = &work->record;
	size_t position =
		position_of(profiling->inventory, table_device(&feed->table, record->device));
	if (position != UNKNOWN_GPU && !profiling->gpus[position].view &&
	    argument(profiling->call, &device_option).given) {
		profiling->is_left_out[position] = true;
		return;
	}
	if (!profiling->work[position])
		profiling->work[position] = calloc(1, sizeof(struct gpu_work));
	struct gpu_work *sums = profiling->work[position];
	if (!sums || record->start < profiling->trace.origin) {
		feed->dropped++;
		return;
	}
	sums->count++;
	totals_add(&sums->totals, work);
	busy_add(&sums->busy, (struct span){ record->start, record->end });
	trace_work(&profiling->trace, feed, work, profiling->titles[position]);
}

/* A trace that lacks a process, or part of one, does not cost the older one. */
static void say(void *context, const char *notice)
{
	struct profiling *profiling = context;
	struct output_file *file = &profiling->file;
	bool is_first = profiling->collector.trouble && !file->keeps_older;
	char line[1024];
	file->keeps_older |= is_first;
	text_copy(line, sizeof(line), notice);
	if (is_first && S_ISREG(file->older.st_mode) && file->older.st_size)
		text_append(line, sizeof(line), "; the older trace will be kept as %.250s.~N~",
			    file->path);
	remark(profiling->call, NULL, line);
}

static void set_condition(struct profiling *profiling, size_t position, const char *condition,
			  int64_t now)
{
	struct sampled_gpu *gpu = &profiling->gpus[position];
	if (strcmp(condition, gpu->condition) == 0)
		return;
	if (*gpu->condition)
		trace_condition(&profiling->trace, position, gpu->condition,
				(struct span){ gpu->condition_since, now });
	text_copy(gpu->condition, sizeof(gpu->condition), condition);
	gpu->condition_since = now;
}

static void write_readings(struct profiling *profiling, size_t position, int64_t now)
{
	struct sampled_gpu *gpu = &profiling->gpus[position];
	const struct rmt_reading *reading = &gpu->view->reading;
	for (size_t i = 0; i < COUNT(counters); i++) {
		enum rmt_field field = counters[i];
		if (reading->gap[field] || reading->measured_ns[field] <= gpu->written[i])
			continue;
		gpu->written[i] = MAX(reading->measured_ns[field], profiling->trace.origin);
		trace_reading(&profiling->trace, position, rmt_field_name(field), gpu->written[i],
			      reading->value[field]);
	}
	/* A viewer draws a counter's last value for ever, so a gap has to show somewhere. */
	char condition[REASON_LIST_SIZE];
	enum rmt_gap gap = reading->gap[RMT_CLOCKS_EVENT_REASONS];
	if (gap)
		text_format(condition, sizeof(condition), "no reading: %s", rmt_gap_name(gap));
	else
		clock_reasons_list(reading->value[RMT_CLOCKS_EVENT_REASONS], ",", condition);
	set_condition(profiling, position, condition, now);
}

static void begin_trace(struct profiling *profiling)
{
	const struct metered_run *run = &profiling->run;
	const struct inventory *inventory = profiling->inventory = &run->watch.targets.inventory;
	trace_file_begin(&profiling->trace, profiling->file.stream, region_machine() != 0);
	text_copy(profiling->titles[UNKNOWN_GPU], VALUE_TEXT_SIZE, "unknown GPU");
	for (size_t i = 0; i < inventory->count; i++)
		text_format(profiling->titles[i], VALUE_TEXT_SIZE, "GPU %d",
			    inventory->gpus[i].index);
	size_t next = 0;
	FOR_EACH_BIT(position, run->watch.targets.chosen) {
		struct sampled_gpu *gpu = &profiling->gpus[position];
		gpu->view = &run->views[next];
		gpu->meter = &run->meters[next++];
		trace_name_gpu(&profiling->trace, position, gpu_title(&gpu->view->gpu).text);
		write_readings(profiling, position, profiling->trace.origin);
	}
}

/* Returns once the program has ended, or with a failure if it could not start. */
static enum rmt_status run_program(struct profiling *profiling, struct rmt_error *err)
{
	struct metered_run *run = &profiling->run;
	struct store_settings readings = { FIELD(CLOCKS_EVENT_REASONS) };
	for (size_t i = 0; i < COUNT(counters); i++)
		readings.fields |= field_bit(counters[i]);
	if (metered_run_open(run, profiling->call, readings, err))
		return err->status;
	begin_trace(profiling);
	if (metered_run_start(run, profiling->trace.origin, err))
		return err->status;
	collector_start(&profiling->collector);
	while (metered_run_next(run)) {
		FOR_EACH_BIT(position, run->watch.targets.chosen)
			write_readings(profiling, position, run->watch.now);
	}
	return RMT_OK;
}

static bool has_any_work(const struct profiling *profiling)
{
	for (size_t i = 0; i <= UNKNOWN_GPU; i++)
		if (profiling->work[i])
			return true;
	return false;
}

static enum rmt_status summarise(struct invocation *call, struct profiling *profiling,
				 struct rmt_error *err)
{
	const struct span run = { profiling->trace.origin, profiling->run.ended };
	bool has_work = has_any_work(profiling);
	/* CUDA's numbers for the GPUs are easily taken for ours. */
	for (size_t i = 0; !has_work && i < profiling->inventory->count; i++)
		if (profiling->is_left_out[i])
			remark(call, &profiling->inventory->gpus[i],
			       "the command's work ran here, and --device left it out");
	for (size_t i = 0; i <= UNKNOWN_GPU; i++) {
		struct gpu_profile profile = { .work = profiling->work[i] };
		if (i != UNKNOWN_GPU) {
			profile.gpu = &profiling->inventory->gpus[i];
			profile.meter = profiling->gpus[i].meter;
		}
		if (profile.work || (profile.meter && !has_work))
			add_profile_rows(call, &profile, run, argument(call, &top_option).number);
	}
	add_dropped_row(call, &profiling->collector);
	return invocation_emit(call, err);
}

static void mention_losses(struct invocation *call, const struct collector *collector)
{
	if (collector->dropped)
		remarkf(call, "%" PRIu64 " records were dropped, so some idle time may not be real",
			collector->dropped);
	remark_if_unheard(call, collector);
	if (collector->trouble)
		call->caller.worst = collector->trouble;
}

static enum rmt_status conclude(struct invocation *call, struct profiling *profiling,
				struct rmt_error *err)
{
	struct rmt_error unwritten;
	for (size_t i = 0; i < profiling->inventory->count; i++)
		set_condition(profiling, i, "", clock_now());
	trace_file_end(&profiling->trace, profiling->collector.has_uncounted_loss
						  ? NULL
						  : &profiling->collector.dropped);
	bool has_failed = call->program_status && !has_any_work(profiling);
	if (companion_commit(call, &profiling->file, has_failed, &unwritten))
		complain(call, NULL, &unwritten);
	mention_losses(call, &profiling->collector);
	return summarise(call, profiling, err);
}

static enum rmt_status trace_program(struct invocation *call, struct profiling *profiling,
				     struct rmt_error *err)
{
	const struct sink sink = { profiling, say, take_work };
	profiling->call = call;
	enum rmt_status status = collector_open(&profiling->collector, sink,
						argument(call, &cupti_option).text, err);
	if (!status)
		status = run_program(profiling, err);
	collector_close(&profiling->collector);
	return status ? status : conclude(call, profiling, err);
}

static enum rmt_status run_profile(struct invocation *call, struct rmt_error *err)
{
	struct profiling *profiling = calloc(1, sizeof(*profiling));
	if (!profiling)
		return fail_no_memory(err);
	companion_prepare();
	const struct output_options options = { { argument(call, &cupti_option).text,
						  call->operands } };
	enum rmt_status status = output_file_open_with(
		&profiling->file, argument(call, &output_option).text, options, err);
	if (!status && profiling->file.is_stdout)
		status = fail(
			err, RMT_ERR_ARGUMENT,
			"the command and the summary use stdout; give --output a file or a pipe");
	if (!status) {
		setvbuf(profiling->file.stream, profiling->file_buffer, _IOFBF, FILE_BUFFER_SIZE);
		status = trace_program(call, profiling, err);
	}
	output_file_close(&profiling->file);
	for (size_t i = 0; i <= UNKNOWN_GPU; i++)
		free(profiling->work[i]);
	free(profiling);
	if (!status)
		companion_share_fate();
	return status;
}

const struct command profile_command = {
	.name = "profile",
	.summary = "Trace a command's kernels and copies beside the GPUs' load, clocks and power",
	.details =
		"The trace opens in Perfetto, and a summary follows the command's output. Signals "
		"go to the command, and its exit status is passed on unless that is 0.",
	.example = "rmtool profile -o trace.json -- ./train",
	.options = OPTIONS(&output_option, &top_option, &metering_interval_option, &cupti_option,
			   &device_option, OUTPUT_OPTIONS, WAITING_OPTIONS, &source_option),
	.operands = "-- COMMAND [ARGUMENT...]",
	.least_operands = 1,
	.runs_a_program = true,
	.subject = "profile",
	.fields = FIELD_GROUPS(profile_fields),
	.table_columns = "index,kind,count,duration_ns,share_percent,mean_ns,start_ns,size_bytes,"
			 "estimated_energy_mj,name",
	.run = run_profile,
};

// SPDX-License-Identifier: MIT
/* --query-compute-apps and -L, which both rest on a process list. */
#include <inttypes.h>

#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/monitor/process_list.h"
#include "runtime/worker/wakeup.h"

struct process_query {
	struct targets targets;
	struct labels labels[RMT_MAX_GPUS];
	/* So that a loop mentions each trouble once. */
	enum rmt_status said_error[RMT_MAX_GPUS];
	uint32_t said_asleep;
};

static const struct field process_fields[] = {
	{ "pid", .type = FIELD_UNSIGNED },
	{ "process", .type = FIELD_TEXT },
	{ "mem_used_bytes", .type = FIELD_UNSIGNED },
	{ 0 },
};

static const struct field *const smi_process_fields[] = { gpu_fields, label_fields, process_fields,
							  NULL };

static enum rmt_status serial_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	labels_clear(args->result, RMT_GAP_NO_SOURCE);
	return labels_read(args->device, BIT(LABEL_SERIAL), args->result, err);
}

static enum rmt_status read_labels(struct invocation *call, struct process_query *state,
				   struct rmt_error *err)
{
	static const struct worker_call_kind kind = { serial_in_worker, sizeof(struct labels),
						      true };
	struct targets *targets = &state->targets;
	struct worker_call workers = { 0 };
	if ((wanted_labels(call) & ~BIT(LABEL_SERIAL)) &&
	    targets_identify(&call->caller, targets, targets->chosen, err))
		return err->status;
	if (invocation_wants(call, "serial") && targets->inventory.has_rm &&
	    targets_run(&call->caller, targets, targets->chosen, &workers, &kind, NULL, err))
		return err->status;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct labels *labels = worker_call_result(&workers, position);
		labels_clear(&state->labels[position], RMT_GAP_NO_SOURCE);
		if (labels)
			state->labels[position] = *labels;
	}
	worker_call_free(&workers);
	return RMT_OK;
}

const char *smi_program_of(const struct host_process *process)
{
	if (!process_is_named(process))
		return "[Not Found]";
	return process->has_command ? process->program : process->name;
}

static void add_processes(struct invocation *call, const struct process_query *state,
			  const struct process_list *list, unsigned position, int64_t time)
{
	const struct inventory *inventory = &state->targets.inventory;
	const struct gpu_process_list *found = &list->gpus[position];
	struct rows *rows = &call->rows;
	for (size_t i = 0; i < found->count; i++) {
		const struct gpu_user *user = &found->tasks[i].user;
		if (user->is_graphics && !user->is_compute)
			continue;
		struct row *row = add_gpu_row(call, inventory, &inventory->gpus[position],
					      &state->labels[position]);
		if (row)
			row->time = time;
		row_set(rows, row, "pid", user->pid);
		row_set_text(rows, row, "process", smi_program_of(found->tasks[i].process));
		row_set_or_gap(rows, row, "mem_used_bytes", user->memory_bytes, user->memory_gap);
	}
}

static void mention_troubles(struct invocation *call, struct process_query *state,
			     unsigned position)
{
	const struct gpu *gpu = &state->targets.inventory.gpus[position];
	const struct rmt_error *error = &state->targets.errors[position];
	if (error->status && error->status != state->said_error[position])
		complain(call, gpu, error);
	state->said_error[position] = error->status;
	if (gpu->state == RMT_STATE_ASLEEP && !(state->said_asleep & BIT(position))) {
		remark_asleep(&call->caller, gpu);
		state->said_asleep |= BIT(position);
	}
}

static enum rmt_status take_round(struct invocation *call, struct process_query *state,
				  struct rmt_error *err)
{
	struct targets *targets = &state->targets;
	struct process_list *list = NULL;
	unsigned wanted = LIST_PROCESSES | (invocation_wants(call, "process") ? LIST_NAMES : 0);
	if (read_labels(call, state, err) ||
	    process_list_take(&call->caller, targets, wanted, &list, err))
		return err->status;
	int64_t time = clock_wall();
	FOR_EACH_BIT(position, targets->chosen) {
		add_processes(call, state, list, position, time);
		mention_troubles(call, state, position);
	}
	process_list_free(list);
	return invocation_emit(call, err);
}

/* A loop keeps its list of GPUs, so that a hung one never gets a second worker. */
static void notice_sleep(struct inventory *inventory)
{
	for (struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++)
		if (gpu->can_suspend &&
		    (gpu->state == RMT_STATE_OK || gpu->state == RMT_STATE_ASLEEP))
			gpu->state = gpu_is_asleep(gpu) ? RMT_STATE_ASLEEP : RMT_STATE_OK;
}

static enum rmt_status query_processes(struct invocation *call, struct rmt_error *err)
{
	int64_t interval = smi_interval(call);
	struct process_query state = { 0 };
	enum rmt_status status = targets_find(&call->caller, &state.targets, err);
	call->report.stream = interval && state.targets.driver_answers;
	if (call->report.stream)
		wakeup_catch_interrupts();
	for (int64_t tick = clock_now(); !status;) {
		status = take_round(call, &state, err);
		if (status || !interval || !call->report.stream || call->is_closed)
			break;
		tick += ((clock_now() - tick) / interval + 1) * interval;
		if (!wakeup_sleep_until(tick))
			break;
		notice_sleep(&state.targets.inventory);
	}
	return status;
}

static const struct command_option query_option = {
	.name = "query-compute-apps",
	TAKES_TEXT("A,B"),
	.selects = true,
	.help = "A row for each process that computes",
};

static enum rmt_status run_query(struct invocation *call, struct rmt_error *err)
{
	return smi_answer_query(call, &query_option, smi_process_columns, smi_process_fields,
				query_processes, err);
}

const struct command smi_query_compute_apps_request = {
	.name = "smi",
	.options = OPTIONS(&query_option, SMI_QUERY_OPTIONS),
	.run = run_query,
};

static void print_gpu(const struct gpu *gpu, const struct mig_devices *devices)
{
	struct labels labels;
	labels_clear(&labels, gap_of_state(gpu->state));
	labels_add_identity(&labels, gpu);
	printf("GPU %d: ", gpu->index);
	smi_print_text(labels.text[LABEL_NAME], labels.gap[LABEL_NAME]);
	fputs(" (UUID: ", stdout);
	smi_print_text(labels.text[LABEL_UUID], labels.gap[LABEL_UUID]);
	puts(")");
	for (const struct mig_device *device = devices->items;
	     device < devices->items + devices->count; device++) {
		const char *unknown = smi_gap_words(RMT_GAP_NO_SOURCE);
		char profile[4 * sizeof(device->profile)];
		char uuid[4 * sizeof(device->uuid)];
		text_printable(profile, sizeof(profile),
			       *device->profile ? device->profile : unknown);
		text_printable(uuid, sizeof(uuid), *device->uuid ? device->uuid : unknown);
		printf("  MIG %-11s Device %2" PRIu32 ": (UUID: %s)\n", profile, device->index,
		       uuid);
	}
}

static enum rmt_status run_list(struct invocation *call, struct rmt_error *err)
{
	struct targets targets;
	struct process_list *list = NULL;
	if (targets_find(&call->caller, &targets, err) ||
	    targets_identify(&call->caller, &targets, targets.chosen, err) ||
	    process_list_take(&call->caller, &targets, LIST_MIG_DEVICES, &list, err))
		return err->status;
	FOR_EACH_BIT(position, targets.chosen) {
		const struct gpu *gpu = &targets.inventory.gpus[position];
		print_gpu(gpu, &list->gpus[position].devices);
		remark_asleep(&call->caller, gpu);
	}
	if (list->nvml_error.status)
		remarkf(call, "cannot list MIG devices: %s", list->nvml_error.message);
	process_list_free(list);
	targets_complain(&call->caller, &targets);
	return smi_flush(call, err);
}

const struct command smi_list_request = {
	.name = "smi",
	.options = OPTIONS(OPTION("list-gpus", .key = 'L', .selects = true,
				  .help = "A line for each GPU and MIG device"),
			   SMI_REPORT_OPTIONS),
	.run = run_list,
};

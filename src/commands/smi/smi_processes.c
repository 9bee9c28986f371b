// SPDX-License-Identifier: MIT
/* --query-compute-apps and -L, which both rest on a process list. */
#include <inttypes.h>

#include "commands/smi/smi_listing.h"
#include "commands/smi/smi_query.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/monitor/process_list.h"

static const struct field process_fields[] = {
	{ "pid", NULL, "Id of the process", FIELD_UNSIGNED },
	{ "process", NULL, "Its first argument", FIELD_TEXT },
	{ "mem_used_bytes", NULL, "Video memory that it holds", FIELD_UNSIGNED },
	{ 0 },
};

static const struct field *const process_groups[] = { gpu_fields, label_fields, process_fields,
						      NULL };

static const struct smi_column process_columns[] = {
	SMI_LISTING_COLUMNS,
	{ "pid", NULL, "pid", SMI_NUMBER },
	{ "process_name", NULL, "process", SMI_TEXT, .alias = "name" },
	{ "used_gpu_memory", "MiB", "mem_used_bytes", SMI_MEBIBYTES, .alias = "used_memory" },
	{ 0 },
};

const char *smi_type_of(const struct gpu_user *user)
{
	if (!user->is_graphics)
		return "C";
	return user->is_compute ? "C+G" : "G";
}

const char *smi_program_of(const struct host_process *process)
{
	if (!process_is_named(process))
		return "[Not Found]";
	return process->has_command ? process->program : process->name;
}

static void add_processes(struct smi_listing *listing, unsigned position,
			  const struct gpu_process_list *found)
{
	struct rows *rows = &listing->call->rows;
	for (size_t i = 0; i < found->count; i++) {
		const struct gpu_user *user = &found->tasks[i].user;
		if (user->is_graphics && !user->is_compute)
			continue;
		struct row *row = smi_listing_add_row(listing, position);
		row_set(rows, row, "pid", user->pid);
		row_set_text(rows, row, "process", smi_program_of(found->tasks[i].process));
		row_set_or_gap(rows, row, "mem_used_bytes", user->memory_bytes, user->memory_gap);
	}
}

static enum rmt_status take_round(struct smi_listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	struct process_list *list = NULL;
	unsigned wanted = LIST_PROCESSES | (invocation_wants(call, "process") ? LIST_NAMES : 0);
	if (process_list_take(&call->caller, &listing->targets, wanted, &list, err))
		return err->status;
	FOR_EACH_BIT(position, listing->targets.chosen)
		add_processes(listing, position, &list->gpus[position]);
	process_list_free(list);
	return invocation_emit(call, err);
}

static enum rmt_status query_processes(struct invocation *call, struct rmt_error *err)
{
	struct smi_listing listing = { call, take_round, .interval = smi_interval(call) };
	return smi_listing_run(&listing, err);
}

SMI_QUERY(compute_apps, "query-compute-apps", process_columns, process_groups, query_processes,
	  "A row for each process that computes");

static void print_gpu(const struct gpu *gpu, const struct mig_devices *devices)
{
	smi_print_gpu_line(gpu);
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

// SPDX-License-Identifier: MIT
/* `pmon`: a line for each process on each GPU, at each tick. */
#include <inttypes.h>
#include <string.h>

#include "commands/smi/smi_listing.h"
#include "commands/smi/streams/scroll.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/lists/activity.h"
#include "runtime/monitor/process_list.h"

/* A column shows one of these, or else an enum activity_kind. */
enum {
	OF_PID = ACTIVITY_KIND_COUNT,
	OF_TYPE,
	OF_MEMORY,
	OF_PROTECTED_MEMORY,
	OF_NAME,
};

enum {
	NAME_WIDTH = 15
};

static const struct scroll_column columns[] = {
	{ 0, "pid", "#", OF_PID, .heading_width = 11, .width = 10 },
	{ 0, "type", "C/G", OF_TYPE, .width = 5 },
	{ 'u', "sm", "%", ACTIVITY_SM },
	{ 'u', "mem", "%", ACTIVITY_MEMORY },
	{ 'u', "enc", "%", ACTIVITY_ENCODER },
	{ 'u', "dec", "%", ACTIVITY_DECODER },
	{ 'u', "jpg", "%", ACTIVITY_JPEG },
	{ 'u', "ofa", "%", ACTIVITY_OPTICAL_FLOW },
	{ 'm', "fb", "MB", OF_MEMORY },
	{ 'm', "ccpm", "MB", OF_PROTECTED_MEMORY },
	{ 0, "command", "name", OF_NAME, .width = -NAME_WIDTH, .is_name = true },
	{ 0 },
};

static const struct command_option select_option = {
	.name = "select",
	.key = 's',
	TAKES_TEXT("GROUPS"),
	.initial = "u",
	.help = "Letters for utilisation (u) and memory (m)",
};

static void name_process(const struct host_process *process, char *cell)
{
	char name[NAME_WIDTH + 1] = "";
	if (process_is_named(process))
		text_format(name, sizeof(name), "%s",
			    process->has_command ? basename(process->program) : process->name);
	text_printable(cell, SCROLL_CELL_SIZE, name);
}

static void fill_cell(int source, const struct task *task, const struct activity *activity,
		      unsigned branch, char *cell)
{
	const struct gpu_user *user = &task->user;
	if (source == OF_PID)
		text_format(cell, SCROLL_CELL_SIZE, "%" PRIu32, user->pid);
	else if (source == OF_TYPE)
		text_copy(cell, SCROLL_CELL_SIZE, smi_type_of(user));
	else if (source == OF_NAME)
		name_process(task->process, cell);
	else if (source == OF_MEMORY && !user->memory_gap)
		text_format(cell, SCROLL_CELL_SIZE, "%" PRIu64,
			    smi_mebibytes(user->memory_bytes, branch));
	else if (source < ACTIVITY_KIND_COUNT && activity && (activity->seen & BIT(source)))
		text_format(cell, SCROLL_CELL_SIZE, "%" PRIu32, activity->percent[source]);
}

/*
 * A GPU without processes has a line of dashes. If its list is unknown, the last cell says why, so
 * that it does not pass for idle. `activities` may be NULL.
 */
static void print_gpu(struct smi_listing *listing, unsigned position,
		      const struct gpu_process_list *found, const struct activities *activities)
{
	struct scroll *scroll = listing->context;
	unsigned branch = smi_branch_of(listing->targets.inventory.driver_version);
	int index = listing->targets.inventory.gpus[position].index;
	for (const struct task *task = found->tasks; task < found->tasks + found->count; task++) {
		const struct activity *activity =
			activities ? activity_of(activities, task->user.pid) : NULL;
		for (size_t i = 0; i < scroll->column_count; i++)
			fill_cell(scroll->columns[i]->source, task, activity, branch,
				  scroll->cells[i]);
		scroll_print(scroll, index, listing->time);
	}
	if (found->users_gap)
		text_format(scroll->cells[scroll->column_count - 1], SCROLL_CELL_SIZE, "[%s]",
			    rmt_gap_name(found->users_gap));
	if (!found->count)
		scroll_print(scroll, index, listing->time);
}

static enum rmt_status ask_activities(const struct asking *asking, struct rmt_error *err)
{
	int64_t span = *(const int64_t *)asking->context;
	if (!asking->device)
		return activities_read_nvml(asking->nvml, asking->handle, span, asking->answer,
					    err);
	return activities_read(asking->device, host_pid_namespace() == PID_NAMESPACE_FIRST, span,
			       asking->answer, err);
}

/* Only the GPUs that have processes and no MIG are asked. */
static enum rmt_status read_activities(struct smi_listing *listing, const struct process_list *list,
				       struct answers *answers, struct rmt_error *err)
{
	static const struct question question = { ask_activities, sizeof(struct activities) };
	struct targets *targets = &listing->targets;
	uint32_t chosen = targets->chosen;
	FOR_EACH_BIT(position, chosen)
		if (!list->gpus[position].count || list->gpus[position].has_mig)
			targets->chosen &= ~BIT(position);
	enum rmt_status status = question_ask(&listing->call->caller, targets, &question,
					      &listing->interval, answers, err);
	targets->chosen = chosen;
	return status;
}

static enum rmt_status take_round(struct smi_listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	struct process_list *list = NULL;
	struct answers answers = { 0 };
	if (process_list_take(&call->caller, &listing->targets, LIST_PROCESSES | LIST_NAMES, &list,
			      err))
		return err->status;
	enum rmt_status status = strpbrk(argument(call, &select_option).text, "uU")
					 ? read_activities(listing, list, &answers, err)
					 : RMT_OK;
	FOR_EACH_BIT(position, status ? 0 : listing->targets.chosen)
		print_gpu(listing, position, &list->gpus[position], answers.of[position]);
	answers_free(&answers);
	process_list_free(list);
	return status ? status : smi_flush(call, err);
}

static enum rmt_status run_pmon(struct invocation *call, struct rmt_error *err)
{
	struct scroll scroll;
	if (scroll_begin(&scroll, call, columns, argument(call, &select_option).text, err))
		return RMT_ERR_ARGUMENT;
	struct smi_listing listing = { call, take_round, &scroll, scroll.interval, scroll.count };
	return smi_listing_run(&listing, err);
}

const struct command smi_pmon_request = {
	.name = "smi pmon",
	.summary = "Print a line for each process on each GPU, every second",
	.details = "An engine that the process has not used since the last sample shows a dash.",
	.example = "rmtool smi pmon -s um -c 1",
	.options = OPTIONS(&select_option, SCROLL_OPTIONS),
	.run = run_pmon,
};

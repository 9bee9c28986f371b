// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/pods.h"
#include "programs/top/canvas.h"
#include "programs/top/panels.h"

enum column_id {
	COLUMN_GPU,
	COLUMN_PID,
	COLUMN_USER,
	COLUMN_CPU,
	COLUMN_RAM,
	COLUMN_AGE,
	COLUMN_MEMORY,
	COLUMN_UTILIZATION,
	COLUMN_JOB,
	COLUMN_COMMAND,
	COLUMN_COUNT
};

static const struct column {
	const char *heading;
	int key;
	int width; /* negative to align right. A column of text is at most this wide */
	bool starts_with_most, is_text;
} columns[COLUMN_COUNT] = {
	{ "GPU", 'g', 4 },
	{ "PID", 'p', -7 },
	{ "USER", 'u', 10, .is_text = true },
	{ "CPU", 'P', -5, true },
	{ "RAM", 'M', -5, true },
	{ "AGE", 'T', -4, true },
	{ "MEMORY", 'm', -7, true },
	{ "UTIL", 't', -5, true },
	{ "JOB", 'j', 48, .is_text = true },
	{ "COMMAND", 'c', .is_text = true },
};

static enum column_id column_of(int key)
{
	enum column_id column = 0;
	while (column < COLUMN_COUNT && columns[column].key != key)
		column++;
	return column;
}

void table_sort_by(struct table_state *state, int key)
{
	enum column_id column = column_of(key);
	if (column < COLUMN_COUNT)
		*state = (struct table_state){ key, columns[column].starts_with_most, 0,
					       state->prompt };
}

static const char *command_of(const struct host_process *process)
{
	if (process_is_named(process))
		return process->has_command ? process->command : process->name;
	return process->standing == PID_FOREIGN ? "(another PID namespace)" : "-";
}

/* Returns a column's number, or -1 for a gap, which so ranks below 0. */
static int64_t number_in(const struct task *task, enum column_id column)
{
	const struct gpu_user *user = &task->user;
	const struct process_usage *usage = &task->process->usage;
	bool has_usage = process_is_named(task->process) && usage->time;
	switch (column) {
	case COLUMN_PID:
		return user->pid;
	case COLUMN_CPU:
		return has_usage ? usage->cpu_percent : -1;
	case COLUMN_RAM:
		return has_usage ? (int64_t)usage->resident_bytes : -1;
	case COLUMN_AGE:
		return has_usage ? usage->age : -1;
	case COLUMN_MEMORY:
		return user->memory_gap ? -1 : (int64_t)user->memory_bytes;
	case COLUMN_UTILIZATION:
		return user->utilization_gap ? -1 : user->utilization_percent;
	default:
		return task->gpu;
	}
}

static struct formatted text_in(const struct task *task, enum column_id column)
{
	const struct host_process *process = task->process;
	if (column == COLUMN_COMMAND)
		return formatted("%s", command_of(process));
	if (!process_is_named(process))
		return formatted("-");
	if (column == COLUMN_USER)
		return formatted("%s", process->user);
	const struct formatted job = pod_or_job_title(&process->workload);
	return *job.text ? job : formatted("-");
}

static struct formatted short_age(int64_t age)
{
	if (age < 100 * SECOND)
		return formatted("%" PRId64 "s", age / SECOND);
	if (age < 6000 * SECOND)
		return formatted("%" PRId64 "m", age / (60 * SECOND));
	return age < 100 * HOUR ? formatted("%" PRId64 "h", age / HOUR)
				: formatted("%" PRId64 "d", age / (24 * HOUR));
}

/* Under MIG it is GPU:DEVICE, as nvidia-smi -L numbers them. */
static struct formatted place_of(const struct overview *overview, const struct task *task)
{
	const struct watched_gpu *gpu = overview->gpus;
	if (task->user.gpu_instance == NO_MIG_INSTANCE)
		return formatted("%3d", task->gpu);
	for (size_t i = 0; i < overview->watch.monitor.gpu_count; i++, gpu++) {
		bool is_its = gpu->view->gpu.index == task->gpu && gpu->mig;
		const struct mig_device *device =
			is_its ? mig_device_of(gpu->mig, &task->user) : NULL;
		if (device)
			return formatted("%3d:%u", task->gpu, device->index);
	}
	return formatted("%3d:?", task->gpu);
}

static struct formatted cell(const struct overview *overview, const struct task *task,
			     enum column_id column)
{
	char size[SHORT_SIZE];
	int64_t number = number_in(task, column);
	if (columns[column].is_text)
		return text_in(task, column);
	if (column == COLUMN_GPU)
		return place_of(overview, task);
	if (number < 0)
		return formatted("-");
	if (column == COLUMN_RAM || column == COLUMN_MEMORY)
		return formatted("%s", short_size(number, size));
	if (column == COLUMN_AGE)
		return short_age(number);
	return formatted("%" PRId64 "%s", number, column == COLUMN_PID ? "" : "%");
}

static int compare_in(const struct task *a, const struct task *b, enum column_id column)
{
	if (columns[column].is_text)
		return strverscmp(text_in(a, column).text, text_in(b, column).text);
	return (number_in(a, column) > number_in(b, column)) -
	       (number_in(a, column) < number_in(b, column));
}

static int compare(const void *a, const void *b, void *context)
{
	const struct table_state *state = context;
	int order = compare_in(a, b, column_of(state->key));
	if (state->is_reversed)
		order = -order;
	if (!order)
		order = compare_in(a, b, COLUMN_GPU);
	return order ? order : compare_in(a, b, COLUMN_PID);
}

/* The GPU, the user and the job take what these tasks need, and the command takes the rest. */
static void share_width(const struct task *tasks, long count, int width, int widths[COLUMN_COUNT])
{
	int rest = width;
	for (enum column_id column = 0; column < COLUMN_COMMAND; column++) {
		int needed = (int)strlen(columns[column].heading) + 1;
		int most = MIN(columns[column].width, width / 4);
		for (long i = 0; columns[column].is_text && i < count; i++)
			needed = MAX(needed, (int)strlen(text_in(&tasks[i], column).text));
		widths[column] =
			columns[column].is_text ? MIN(needed, most) : columns[column].width;
		for (long i = 0; column == COLUMN_GPU && i < count; i++)
			if (tasks[i].user.gpu_instance != NO_MIG_INSTANCE)
				widths[column] = strlen("  0:0");
		rest -= abs(widths[column]) + 1;
	}
	widths[COLUMN_COMMAND] = MAX(rest, 0);
}

/* A command that is too long loses its program's folder first. */
static const char *fit_command(const char *command, int width)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));
	return *command == '/' && (int)strlen(command) > width ? slash + 1 : command;
}

void draw_processes(struct overview *overview, struct table_state *state, int y, int rows,
		    int width)
{
	struct process_table *table = &overview->watch.monitor.users.table;
	struct pen pen = { y, 0 };
	int widths[COLUMN_COUNT];
	const char *arrow = state->is_reversed ? "v" : "^";
	qsort_r(table->tasks, table->count, sizeof(*table->tasks), compare, state);
	long marked = signal_prompt_row(state->prompt, table);
	if (marked >= 0)
		state->first = MAX(MIN(state->first, marked), marked + 1 - rows);
	state->first = MAX(0, MIN(state->first, (long)table->count - rows));
	long end = MIN((long)table->count, state->first + rows);
	share_width(table->tasks + state->first, end - state->first, width, widths);
	for (enum column_id column = 0; column < COLUMN_COUNT; column++)
		draw_text(&pen, widths[column], STYLE_HEADING, "%s%s", columns[column].heading,
			  columns[column].key == state->key ? arrow : "");
	for (long i = state->first; i < end; i++) {
		pen = (struct pen){ ++y, 0 };
		for (enum column_id column = 0; column < COLUMN_COUNT; column++) {
			const struct formatted text = cell(overview, &table->tasks[i], column);
			draw_text(&pen, widths[column], i == marked ? STYLE_HEADING : STYLE_PLAIN,
				  "%s",
				  column == COLUMN_COMMAND ? fit_command(text.text, widths[column])
							   : text.text);
		}
	}
}

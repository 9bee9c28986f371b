// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/top/canvas.h"
#include "programs/top/panels.h"

enum column_id {
	COLUMN_GPU,
	COLUMN_PID,
	COLUMN_USER,
	COLUMN_MEMORY,
	COLUMN_UTILIZATION,
	COLUMN_JOB,
	COLUMN_COMMAND,
	COLUMN_COUNT
};

static const struct column {
	const char *heading;
	int key;
	int width; /* 0 for the rest of the line */
	bool starts_with_most;
} columns[COLUMN_COUNT] = {
	{ "GPU", 'g', 6 },	     { "PID", 'p', -7 },	{ "USER", 'u', 10 },
	{ "MEMORY", 'm', -7, true }, { "UTIL", 't', -5, true }, { "JOB", 'j', 20 },
	{ "COMMAND", 'c', 0 },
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
		*state = (struct table_state){ key, columns[column].starts_with_most };
}

static const char *command_of(const struct host_process *process)
{
	if (process_is_named(process))
		return process->has_command ? process->command : process->name;
	return process->standing == PID_FOREIGN ? "(another PID namespace)" : "-";
}

static const char *cell(const struct task *task, enum column_id column, char text[VALUE_TEXT_SIZE])
{
	const struct gpu_user *user = &task->user;
	bool is_named = process_is_named(task->process);
	text_copy(text, VALUE_TEXT_SIZE, "-");
	if (column == COLUMN_GPU && user->gpu_instance != NO_MIG_INSTANCE)
		text_format(text, VALUE_TEXT_SIZE, "%3d:%u", task->gpu, user->gpu_instance);
	else if (column == COLUMN_GPU)
		text_format(text, VALUE_TEXT_SIZE, "%3d", task->gpu);
	else if (column == COLUMN_PID)
		text_format(text, VALUE_TEXT_SIZE, "%u", user->pid);
	else if (column == COLUMN_USER && is_named)
		return task->process->user;
	else if (column == COLUMN_MEMORY && !user->memory_gap)
		short_size(user->memory_bytes, text);
	else if (column == COLUMN_UTILIZATION && !user->utilization_gap)
		text_format(text, VALUE_TEXT_SIZE, "%u%%", user->utilization_percent);
	else if (column == COLUMN_JOB && is_named)
		text_copy(text, VALUE_TEXT_SIZE, workload_title(&task->process->workload).text);
	else if (column == COLUMN_COMMAND)
		return command_of(task->process);
	return *text ? text : "-";
}

/* A gap ranks below 0. */
static int64_t rank(const struct task *task, enum column_id column)
{
	const struct gpu_user *user = &task->user;
	if (column == COLUMN_MEMORY)
		return user->memory_gap ? -1 : (int64_t)user->memory_bytes;
	if (column == COLUMN_UTILIZATION)
		return user->utilization_gap ? -1 : user->utilization_percent;
	return column == COLUMN_PID ? (int64_t)user->pid : task->gpu;
}

static int compare_in(const struct task *a, const struct task *b, enum column_id column)
{
	char first[VALUE_TEXT_SIZE];
	char second[VALUE_TEXT_SIZE];
	if (column == COLUMN_USER || column == COLUMN_JOB || column == COLUMN_COMMAND)
		return strverscmp(cell(a, column, first), cell(b, column, second));
	return (rank(a, column) > rank(b, column)) - (rank(a, column) < rank(b, column));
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

static int width_of(enum column_id column, const struct pen *pen, int width)
{
	return columns[column].width ? columns[column].width : MAX(width - pen->x, 0);
}

void draw_processes(struct user_watch *users, struct table_state *state, int y, int rows, int width)
{
	struct pen pen = { y, 0 };
	char text[VALUE_TEXT_SIZE];
	const char *arrow = state->is_reversed ? "v" : "^";
	qsort_r(users->table.tasks, users->table.count, sizeof(*users->table.tasks), compare,
		state);
	state->first = MAX(0, MIN(state->first, (long)users->table.count - rows));
	for (enum column_id column = 0; column < COLUMN_COUNT; column++)
		draw_text(&pen, width_of(column, &pen, width), STYLE_HEADING, "%s%s",
			  columns[column].heading, columns[column].key == state->key ? arrow : "");
	for (long i = state->first; i < MIN((long)users->table.count, state->first + rows); i++) {
		pen = (struct pen){ ++y, 0 };
		for (enum column_id column = 0; column < COLUMN_COUNT; column++)
			draw_text(&pen, width_of(column, &pen, width), STYLE_PLAIN, "%s",
				  cell(&users->table.tasks[i], column, text));
	}
}

// SPDX-License-Identifier: MIT
/* The simulator is a program of its own, which checks the values of these options. */
#include <stdlib.h>
#include <string.h>

#include "command/invocation.h"
#include "command/programs.h"
#include "command/table.h"
#include "lib/base/value.h"
#include "runtime/worker/capture.h"

static enum rmt_status hand_over(struct invocation *call, struct rmt_error *err)
{
	const char *const verb[] = { command_verb(call->command, "sim"), NULL };
	return program_execute(PART_SIMULATOR, verb, call->words, err);
}

static const struct field machine_fields[] = {
	{ "machine", NULL, "Its name for --machine", FIELD_TEXT, .role = ROLE_KEY },
	{ "gpus", NULL, "How many GPUs it has", FIELD_UNSIGNED },
	{ "driver_version", "DRIVER", "The driver that it plays unless told otherwise",
	  FIELD_TEXT },
	{ "description", NULL, "What it stands for", FIELD_TEXT },
	{ 0 },
};

static const struct field fault_fields[] = {
	{ "fault", NULL, "How it is written; parts in brackets may be left out", FIELD_TEXT,
	  .role = ROLE_KEY },
	{ "effect", NULL, "What goes wrong", FIELD_TEXT },
	{ 0 },
};

/* The simulator prints a line for each row, with tabs between the command's fields. */
static enum rmt_status take_listing(struct invocation *call, struct rmt_error *err)
{
	char *listing = NULL;
	char path[PATH_MAX];
	enum rmt_status status = part_find(PART_SIMULATOR, path, err);
	if (!status)
		status = capture_output(
			(const char *const[]){ path, command_verb(call->command, "sim"), NULL },
			&listing, err);
	char *rest = listing;
	for (char *line = NULL; !status && (line = strsep(&rest, "\n")) && *line;) {
		struct row *row = rows_add(&call->rows);
		for (const struct field *field = *call->command->fields; field->name && line;
		     field++) {
			const char *text = strsep(&line, "\t");
			uint64_t number = 0;
			if (field->type == FIELD_TEXT)
				row_set_text(&call->rows, row, field->name, text);
			else if (parse_integer(text, &number, NULL) == RMT_OK)
				row_set(&call->rows, row, field->name, number);
		}
	}
	free(listing);
	return status;
}

const struct command sim_run_command = {
	.name = "sim run",
	.summary = "Run any program on a simulated NVIDIA driver",
	.details =
		"It needs no privilege, returns the program's exit status, and leaves no process "
		"or file behind.",
	.example = "rmtool sim run --machine=h100-x8 --driver=580.142 -- rmtool gpu list",
	.options = OPTIONS(
		TEXT_OPTION(
			"machine", "MACHINE", .initial = "h100-x8",
			.help = "A name from sim list, or a saved nvidia-smi -q, in XML or text"),
		TEXT_OPTION("driver", "VERSION", .help = "The driver to play, such as 580.142"),
		TEXT_OPTION("replay", "FILE", .help = "Play a recording instead of a machine"),
		TEXT_OPTION("fault", "FAULT", .repeats = true,
			    .help = "Start with this fault; see sim faults"),
		TEXT_OPTION("stats", "FILE",
			    .help = "Write the totals of ioctls, GPU opens and NVML calls here"),
		OPTION("admin", .help = "Treat clients as administrators, not as ordinary users")),
	.operands = "-- PROGRAM [ARGUMENT...]",
	.least_operands = 1,
	.runs_a_program = true,
	.run = hand_over,
};

const struct command sim_list_command = {
	.name = "sim list",
	.summary = "List the built-in machines",
	.example = "rmtool sim list",
	.options = OPTIONS(OUTPUT_OPTIONS),
	.subject = "machine",
	.fields = FIELD_GROUPS(machine_fields),
	.run = take_listing,
};

const struct command sim_fault_command = {
	.name = "sim fault",
	.summary = "Inside a run, make something go wrong",
	.details = "rmtool sim faults lists them. The word clear undoes them all.",
	.example = "rmtool sim fault hang:gpu=1",
	.operands = "FAULT...",
	.most_operands = SIZE_MAX,
	.least_operands = 1,
	.run = hand_over,
};

const struct command sim_faults_command = {
	.name = "sim faults",
	.summary = "List what can be made to go wrong",
	.example = "rmtool sim faults",
	.options = OPTIONS(OUTPUT_OPTIONS),
	.subject = "fault",
	.fields = FIELD_GROUPS(fault_fields),
	.run = take_listing,
};

const struct command sim_stats_command = {
	.name = "sim stats",
	.summary = "Inside a run, print the driver's totals so far as JSON",
	.example = "rmtool sim stats",
	.run = hand_over,
};

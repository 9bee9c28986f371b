// SPDX-License-Identifier: MIT
#include "command/invocation.h"
#include "command/programs.h"
#include "command/table.h"

static const struct command_option output_option = {
	OUTPUT_FILE_OPTION,
	.required = true,
	.help = "Where to save the recording",
};

static const struct command_option keep_names_option = {
	.name = "keep-names",
	.help = "Keep UUIDs, serial numbers, and host, user and process names",
};

static enum rmt_status record(struct invocation *call, struct rmt_error *err)
{
	const char *const settings[] = {
		argument(call, &output_option).text,
		argument(call, &keep_names_option).given ? "keep" : "replace",
		NULL,
	};
	return program_execute(PART_RECORD, settings, call->operands, err);
}

const struct command record_command = {
	.name = "record",
	.summary = "Save what a command asks the driver, and what comes back",
	.details = "Attach the file to a bug report: sim run --replay plays it on any machine. It "
		   "has at most 64 MiB, and never holds kernel addresses or GPU memory.",
	.example = "rmtool record -o machine.rmrec -- rmtool gpu info",
	.options = OPTIONS(&output_option, &keep_names_option),
	.operands = "-- COMMAND [ARGUMENT...]",
	.least_operands = 1,
	.runs_a_program = true,
	.run = record,
};

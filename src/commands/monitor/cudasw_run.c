// SPDX-License-Identifier: MIT
#include "command/companion.h"
#include "command/table.h"
#include "commands/monitor/cudasw.h"

const struct command_option cupti_option = {
	.name = "cupti",
	TAKES_TEXT("FILE"),
	.help = "The libcupti.so to use, unless the program has loaded its own",
};

void remark_if_unheard(struct invocation *call, const struct collector *collector)
{
	if (!collector->processes && !collector->trouble)
		remark(call, NULL,
		       "nothing was traced: the command never started CUDA, or did so as another "
		       "user, in a container or with a fresh environment");
}

static void say(void *call, const char *line)
{
	remark(call, NULL, line);
}

/* It stays beside the program, since the library never writes to the program's own stderr. */
static enum rmt_status run_traced(struct invocation *call, struct rmt_error *err)
{
	struct collector collector;
	companion_prepare();
	enum rmt_status status = collector_open(&collector, (struct sink){ call, say },
						argument(call, &cupti_option).text, err);
	if (!status)
		status = companion_start(call->operands, &call->program_status, err);
	if (!status) {
		collector_start(&collector);
		call->program_status = companion_finish();
	}
	collector_close(&collector);
	if (!status) {
		remark_if_unheard(call, &collector);
		companion_share_fate();
	}
	return status;
}

const struct command cudasw_run_command = {
	.name = "cudasw run",
	.summary = "Run a command so that its CUDA objects can be listed",
	.details = "Its children are traced too. Signals go to the command, and its exit status is "
		   "passed on. A process that cannot be traced runs all the same, with a notice.",
	.example = "rmtool cudasw run -- ./train",
	.options = OPTIONS(&cupti_option),
	.operands = "-- COMMAND [ARGUMENT...]",
	.least_operands = 1,
	.runs_a_program = true,
	.run = run_traced,
};

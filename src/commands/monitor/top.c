// SPDX-License-Identifier: MIT
#include "commands/monitor/top.h"

#include <unistd.h>

#include "command/invocation.h"
#include "command/programs.h"
#include "command/table.h"
#include "lib/base/clock.h"

const struct command_option refresh_option = {
	INTERVAL_OPTION,
	.initial = "1s",
	.least = 50 * MILLISECOND,
	.most = HOUR,
	.help = "Time between refreshes",
};

const struct command_option ascii_option = {
	.name = "ascii",
	.help = "Draw without Unicode, as outside a UTF-8 locale",
};

static enum rmt_status top(struct invocation *call, struct rmt_error *err)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(err, RMT_ERR_ARGUMENT,
			    "top needs a terminal; in a script, use sample all or process list");
	return program_execute(PART_TOP, (const char *const[]){ "top", NULL }, call->words, err);
}

const struct command top_command = {
	.name = "top",
	.summary = "Watch GPUs and their processes on a full screen",
	.details = "Left and Right choose a GPU, and Up and Down scroll the processes. k signals a "
		   "process, after asking. h lists all keys, and q quits.",
	.example = "rmtool top --interval=500ms",
	.options = OPTIONS(&device_option, &refresh_option, &ascii_option, &wake_option,
			   &deadline_option, &start_deadline_option, &source_option,
			   &pod_links_option),
	.run = top,
};

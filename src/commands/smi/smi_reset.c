// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "command/change_rows.h"
#include "commands/smi/smi_options.h"
#include "commands/smi/smi_spelling.h"
#include "features/reset/reset.h"

static void print_result(const struct reset_report *report, void *context)
{
	(void)context;
	if (report->result == CHANGE_DONE || report->result == CHANGE_PLANNED)
		printf("GPU %s %s.\n", smi_bus_id(report->gpu->address).text,
		       report->result == CHANGE_DONE ? "was successfully reset" : "would be reset");
}

static enum rmt_status run_reset(struct invocation *call, struct rmt_error *err)
{
	const struct reset_request request = { argument(call, &change_dry_run_option).given,
					       print_result };
	if (!call->caller.devices)
		call->caller.devices = ALL_GPUS;
	if (reset_gpus(&call->caller, &request, err))
		return err->status;
	if (!call->caller.worst && !request.is_dry_run)
		puts("All done.");
	return smi_flush(call, err);
}

const struct command smi_reset_request = {
	.name = "smi",
	.options = OPTIONS(OPTION("gpu-reset", .key = 'r', .selects = true,
				  .help = "Reset GPUs that nothing uses, as rmtool gpu reset does"),
			   &change_dry_run_option, &smi_id_option, WAITING_OPTIONS),
	.run = run_reset,
};

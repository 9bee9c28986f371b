// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "command/table.h"
#include "commands/monitor/watch.h"
#include "lib/base/util.h"
#include "lib/health/node.h"
#include "runtime/worker/targets.h"

static void explain_failed_start(struct node *node, struct gpu *gpu, struct rmt_error *err)
{
	node_read_log(node, SECOND);
	const struct failure_line *line =
		failure_lines_explain(&node->xids.lines, STAGE_START, &gpu->address);
	if (!line || history_line_is_cured(&node->xids, line))
		return;
	gpu->state = RMT_STATE_LOST;
	error_set(err, RMT_ERR_GPU_LOST, "%s; %s (%s)", line->kind->cause, line->kind->action,
		  line->text);
}

/* The driver knows a GPU's UUID once it has started. Without that, the log tells if it tried. */
static void find_failed_starts(struct targets *targets)
{
	struct node *node = NULL;
	FOR_EACH_BIT(position, targets->chosen) {
		struct gpu *gpu = &targets->inventory.gpus[position];
		if (gpu->state != RMT_STATE_OK || !gpu->identified || *gpu->uuid)
			continue;
		node = node ? node : calloc(1, sizeof(*node));
		if (node)
			explain_failed_start(node, gpu, &targets->errors[position]);
	}
	if (node)
		node_close(node);
	free(node);
}

static enum rmt_status list_gpus(struct invocation *call, struct rmt_error *err)
{
	struct targets targets;
	/* Identifying a GPU also shows whether it is hung. */
	bool identifies = wanted_labels(call) || invocation_wants(call, "state");
	if (targets_find(&call->caller, &targets, err) ||
	    (identifies && targets_identify(&call->caller, &targets, targets.chosen, err)))
		return err->status;
	find_failed_starts(&targets);
	FOR_EACH_BIT(position, targets.chosen)
		add_gpu_row(call, &targets.inventory, &targets.inventory.gpus[position], NULL);
	targets_complain(&call->caller, &targets);
	return RMT_OK;
}

const struct command gpu_list_command = {
	.name = "gpu list",
	.summary = "List the GPUs, without starting or waking any",
	.example = "rmtool gpu list --format=json",
	.options = OPTIONS(GPU_OPTIONS),
	.subject = "gpu",
	.fields = FIELD_GROUPS(gpu_fields, pci_fields),
	.table_columns = "index,name,state,pci_address,minor,driver_version,uuid",
	.remote = REMOTE_READ,
	.run = list_gpus,
};

const struct command gpu_info_command = {
	.name = "gpu info",
	.summary = "Show all about each GPU: identity, a reading, limits, ECC, MIG and links",
	.example = "rmtool gpu info -d 0000:65:00.0",
	.options = OPTIONS(READING_OPTIONS),
	.subject = "gpu",
	.fields = FIELD_GROUPS(WATCH_GROUPS, DETAIL_GROUPS),
	.vertical = true,
	.remote = REMOTE_READ,
	.run = watch_columns,
};

// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "commands/diagnose/examination.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "lib/host/module.h"
#include "runtime/monitor/version_check.h"

#define UNBIND_HOLDER_SEARCH (4 * SECOND)

static const struct command_option checks_option = {
	.name = "checks",
	.help = "Print a row for each single check",
};

static const struct command_option since_option = {
	.name = "since",
	.type = OPTION_DURATION,
	.least = SECOND,
	.help = "Let every logged fault expire after this time. Without it, one that needs a reset "
		"counts until it is cured, and a lesser one for an hour",
};

static const struct command_option fail_on_option = {
	.name = "fail-on",
	.type = OPTION_CHOICE,
	/* From the gravest verdict down. */
	.choices = (const char *const[]){ "fail", "warn", "unknown", NULL },
	.initial = "fail",
	.help = "The mildest verdict that makes the exit status a failure",
};

static const struct command_option acknowledge_option = {
	.name = "acknowledge",
	.is_local = true,
	.help = "First clear the logged faults of the host, or of the GPUs that --device names. It "
		"needs root",
};

static const struct field health_fields[] = {
	{ "scope", NULL, "gpu or host", FIELD_TEXT, .role = ROLE_KEY },
	{ "check", NULL, "The check that gave the verdict", FIELD_TEXT, .role = ROLE_KEY },
	{ "verdict", NULL, "ok, warn, fail or unknown", FIELD_TEXT, .role = ROLE_GAUGE },
	{ "cause", NULL, "What is wrong; empty if nothing is", FIELD_TEXT },
	{ "action", NULL, "What to do next", FIELD_TEXT },
	{ "evidence", NULL, "What was seen", FIELD_TEXT },
	{ "command", NULL, "The command for the action, if there is one", FIELD_TEXT },
	{ 0 },
};

/* `gpu` is NULL for the host. */
static void add_row(struct examination *exam, const struct gpu *gpu, const struct labels *labels,
		    const struct finding *finding)
{
	struct invocation *call = exam->call;
	struct rows *rows = &call->rows;
	const struct inventory *inventory = &exam->targets.inventory;
	struct row *row = gpu ? add_gpu_row(call, inventory, gpu, labels) : rows_add(rows);
	if (gpu && gpu->index < 0 && !labels)
		row_set_gap(rows, row, "state", RMT_GAP_NO_SOURCE);
	if (!gpu && *inventory->driver_version)
		row_set_text(rows, row, "driver_version", inventory->driver_version);
	row_set_text(rows, row, "scope", gpu ? "gpu" : "host");
	/* In metrics it is a label, and one GPU's series must not change names with its verdict. */
	bool is_metric =
		call->report.format == FORMAT_PROMETHEUS || call->report.format == FORMAT_INFLUX;
	if (finding->check && (!is_metric || argument(call, &checks_option).given))
		row_set_text(rows, row, "check", finding->check);
	row_set_text(rows, row, "verdict", verdict_name(finding->verdict));
	row_set_text(rows, row, "cause", finding->cause);
	row_set_text(rows, row, "action", finding->action);
	const struct formatted command =
		action_command(finding->action, gpu ? &gpu->address : NULL);
	row_set_text(rows, row, "command", command.text);
	exam->names_a_command |= *command.text != '\0';
	/* A table of healthy GPUs should fit a terminal. */
	bool is_brief = call->report.format == FORMAT_TABLE && !finding->check &&
			!argument(call, &fields_option).given;
	row_set_text(rows, row, "evidence", is_brief ? "" : finding->evidence);
}

static void add_rows(struct examination *exam, const struct gpu *gpu, const struct labels *labels,
		     const struct findings *findings, bool counts)
{
	struct finding sum = findings_sum_up(findings);
	if (!sum.status &&
	    sum.verdict >= VERDICT_FAIL - argument(exam->call, &fail_on_option).number)
		sum.status = RMT_ERR_FAILED;
	if (counts && sum.status && exit_status_of(sum.status) > exit_status_of(exam->failure))
		exam->failure = sum.status;
	if (!argument(exam->call, &checks_option).given) {
		add_row(exam, gpu, labels, &sum);
		return;
	}
	for (size_t i = 0; i < findings->count; i++)
		add_row(exam, gpu, labels, &findings->items[i]);
}

/* `minor` is -1 if the GPU's node is not known. */
static void name_holders(int minor, struct finding *finding)
{
	char holders[192];
	device_describe_holders(minor < 0 ? NULL : rm_node_path(minor).text, holders,
				sizeof(holders), clock_now() + UNBIND_HOLDER_SEARCH);
	*finding->evidence = '\0';
	finding_note(finding, "the unbind waits for %s", holders);
}

static void examine_gpu(struct examination *exam, struct view *view)
{
	struct findings findings;
	node_check_gpu(exam->monitor.node, view, &findings);
	if (view->gpu.state == RMT_STATE_LOST && view->gpu.loss == LOSS_UNBIND)
		name_holders(view->gpu.minor, &findings.items[0]);
	if (view->gpu.state == RMT_STATE_OK && view->response == RESPONSE_STUCK)
		view->gpu.state = RMT_STATE_HUNG;
	add_rows(exam, &view->gpu, &view->labels, &findings, view->gpu.index >= 0);
}

static void examine_strays(struct examination *exam)
{
	const struct host_facts *host = &exam->monitor.node->host;
	if (argument(exam->call, &device_option).given ||
	    (!host->answers_for_strays && !argument(exam->call, &all_option).given))
		return;
	for (size_t i = 0; i < host->stray_count; i++) {
		const struct stray_card *card = &host->strays[i];
		const struct gpu gpu = { .index = -1, .minor = -1, .address = card->address };
		struct findings findings;
		stray_check(host, card, &exam->monitor.node->xids, &findings);
		if (card->awaits_unbind)
			name_holders(gpu.minor, &findings.items[0]);
		add_rows(exam, &gpu, NULL, &findings, host->answers_for_strays);
	}
}

static enum rmt_status acknowledge(struct examination *exam, struct rmt_error *err)
{
	if (!argument(exam->call, &device_option).given)
		return node_acknowledge(exam->monitor.node, NULL, err);
	FOR_EACH_BIT(position, exam->targets.chosen) {
		const struct gpu *gpu = &exam->targets.inventory.gpus[position];
		if (node_acknowledge(exam->monitor.node, &gpu->address, err))
			return err->status;
	}
	return RMT_OK;
}

static void give_verdicts(struct examination *exam)
{
	struct node *node = exam->monitor.node;
	struct findings findings;
	/* Our own workers must not be among the processes that a finding names. */
	monitor_stop(&exam->monitor);
	for (size_t i = 0; i < exam->view_count; i++)
		examine_gpu(exam, &exam->views[i]);
	examine_strays(exam);
	/* NVML is not started beside a hung or sleeping GPU. */
	version_check_run(&node->host);
	host_check(&node->host, &node->xids, &findings);
	add_rows(exam, NULL, NULL, &findings, true);
	exam->call->caller.worst = exam->failure;
}

/* A wait for the driver's lock can be as long as a start, and must not end in a verdict. */
static enum rmt_status outwait_locks(struct invocation *call, struct rmt_error *err)
{
	struct argument deadline = argument(call, &deadline_option);
	struct argument start = argument(call, &start_deadline_option);
	if (deadline.given || deadline.number >= start.number)
		return RMT_OK;
	return invocation_give(call, &deadline_option, start.text, err);
}

static enum rmt_status run_health(struct invocation *call, struct rmt_error *err)
{
	struct examination *exam = calloc(1, sizeof(*exam));
	if (!exam)
		return fail_no_memory(err);
	const struct monitor_settings settings = {
		.fault_expiry = (int64_t)argument(call, &since_option).number,
		.expected_gpus = argument(call, &expect_option).number,
	};
	enum rmt_status status = RMT_OK;
	if (outwait_locks(call, err) || examination_open(exam, call, settings, err) ||
	    (argument(call, &acknowledge_option).given && acknowledge(exam, err)) ||
	    examination_read(exam, err))
		status = err->status;
	else
		give_verdicts(exam);
	monitor_close(&exam->monitor);
	if (call->report.format == FORMAT_TABLE && !argument(call, &checks_option).given)
		invocation_hide(call, "check");
	if (call->report.format == FORMAT_TABLE && !exam->names_a_command)
		invocation_hide(call, "command");
	free(exam);
	return status;
}

const struct command health_command = {
	.name = "health",
	.summary = "Say what is wrong with each GPU and the host, and what to do",
	.details =
		"What could not be checked is unknown, never ok. The exit status is 0 unless a "
		"verdict is fail, or as grave as --fail-on. A slow GPU may only be waiting for the "
		"driver's lock, so it is hung only after --start-deadline, unless --deadline is "
		"given.",
	.example = "rmtool health --checks -d 0",
	.options = OPTIONS(&checks_option, &expect_option, &fail_on_option, &since_option,
			   &acknowledge_option, GPU_OPTIONS),
	.subject = "health",
	.fields = FIELD_GROUPS(gpu_fields, health_fields),
	.columns = "scope,index,uuid,name,pci_address,state,check,verdict,cause,action,evidence,"
		   "command",
	.table_columns = "scope,index,pci_address,check,verdict,cause,action,command,evidence",
	.remote = REMOTE_READ,
	.run = run_health,
};

// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/util.h"
#include "commands/gpu_rows.h"
#include "commands/table.h"
#include "commands/targets.h"
#include "health/host_checks.h"
#include "health/log_reader.h"
#include "host/files.h"
#include "host/module.h"
#include "vendor/nvml.h"
#include "worker/crew.h"

static const struct command_option checks_option = {
	.name = "checks",
	.help = "Print a row for each single check",
};

static const struct command_option since_option = {
	.name = "since",
	.type = OPTION_DURATION,
	.initial = "60m",
	.least = SECOND,
	.help = "An Xid that is older does not count against a GPU",
};

static const struct field health_fields[] = {
	{ "scope", NULL, "gpu or host", FIELD_TEXT, .role = ROLE_KEY },
	{ "check", NULL, "The check that gave the verdict", FIELD_TEXT, .role = ROLE_KEY },
	{ "verdict", NULL, "ok, warn, fail or unknown", FIELD_TEXT, .role = ROLE_GAUGE },
	{ "cause", NULL, "What is wrong; empty if nothing is", FIELD_TEXT },
	{ "action", NULL, "What to do next", FIELD_TEXT },
	{ "evidence", NULL, "What was seen", FIELD_TEXT },
	{ 0 },
};

struct examination {
	struct invocation *call;
	struct targets targets;
	struct host_facts host;
	struct xid_history xids;
	enum rmt_status failure;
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
	/* A table of healthy GPUs should fit a terminal. */
	bool is_brief = call->report.format == FORMAT_TABLE && !finding->check &&
			!argument(call, &fields_option).given;
	row_set_text(rows, row, "evidence", is_brief ? "" : finding->evidence);
}

static void add_rows(struct examination *exam, const struct gpu *gpu, const struct labels *labels,
		     const struct findings *findings, bool counts)
{
	struct finding sum = findings_sum_up(findings);
	if (counts && sum.status && exit_status_of(sum.status) > exit_status_of(exam->failure))
		exam->failure = sum.status;
	if (!argument(exam->call, &checks_option).given) {
		add_row(exam, gpu, labels, &sum);
		return;
	}
	for (size_t i = 0; i < findings->count; i++)
		add_row(exam, gpu, labels, &findings->items[i]);
}

static void read_xids(struct examination *exam)
{
	struct log_reader *reader = NULL;
	int64_t now = clock_now();
	int64_t deadline = (int64_t)argument(exam->call, &deadline_option).number;
	exam->xids.recent_from = now - (int64_t)argument(exam->call, &since_option).number;
	if (log_reader_open(NULL, &reader, &exam->xids.error) == RMT_OK)
		xid_history_update(&exam->xids, reader, now + MAX(deadline / 2, SECOND));
	log_reader_close(reader);
}

static void set_up_board(const struct examination *exam, struct board *board)
{
	const struct invocation *call = exam->call;
	/* Only NVML has the energy counter, so asking for it puts the library to the test. */
	board->settings = (struct board_settings){
		.fields = HEALTH_FIELDS | FIELD(ENERGY_COUNTER_MJ),
		.labels = BIT(LABEL_UUID) | BIT(LABEL_NAME),
		/* Values must outlast the wait for a hung neighbour. */
		.interval = (int64_t)argument(call, &deadline_option).number,
		.wake = argument(call, &wake_option).given,
	};
	board->inventory = exam->targets.inventory;
	deadlines_begin(&board->deadlines, (int64_t)argument(call, &deadline_option).number,
			(int64_t)argument(call, &start_deadline_option).number);
	FOR_EACH_BIT(position, exam->targets.chosen)
		board_add(board, &board->inventory.gpus[position], true);
}

static enum rmt_status examine_gpus(struct examination *exam, struct rmt_error *err)
{
	struct crew crew = { 0 };
	enum rmt_status status = crew_create(&crew, err);
	if (status)
		return status;
	set_up_board(exam, crew.board);
	status = crew_start(&crew, err);
	if (!status)
		crew_await_first_reading(&crew);
	int64_t now = clock_now();
	size_t station = 0;
	FOR_EACH_BIT(position, status ? 0 : exam->targets.chosen) {
		struct view view;
		struct findings findings;
		crew_view(&crew, station++, now, &view);
		if (!view.error.status || exam->targets.inventory.gpus[position].is_unreachable)
			view.error = exam->targets.errors[position];
		host_learn(&view, &exam->host);
		gpu_check(&view, &exam->xids, &findings);
		add_rows(exam, &view.gpu, &view.labels, &findings, view.gpu.index >= 0);
	}
	crew_free(&crew);
	return status;
}

static enum rmt_status compare_versions(const struct job_call *job, struct rmt_error *err)
{
	const struct examination *exam = job->context;
	enum rmt_status status = nvml_compare_versions(exam->host.driver_version, err);
	if (status == RMT_ERR_NVML_INIT) {
		char holders[192];
		int64_t deadline = (int64_t)argument(exam->call, &deadline_option).number;
		module_describe_holders(holders, sizeof(holders), clock_now() + deadline / 8);
		text_append(err->message, sizeof(err->message), "; it is held by %s", holders);
	}
	return status;
}

/* NVML is not started beside a hung or sleeping GPU. */
static void examine_unstarted_library(struct examination *exam)
{
	static const struct job_kind kind = { compare_versions };
	struct host_facts *host = &exam->host;
	if (host->has_tried_nvml || host->nvml_error.code || !*host->driver_version ||
	    host->nvml_error.status == RMT_ERR_NVML_ABSENT)
		return;
	struct jobs jobs = { .kind = &kind, .context = exam, .count = 1 };
	int64_t deadline = (int64_t)argument(exam->call, &deadline_option).number;
	if (jobs_run(&jobs, deadline, deadline, NULL) == RMT_OK) {
		host->has_tried_nvml = !jobs.items[0].error.status;
		host->nvml_error =
			host->has_tried_nvml ? (struct rmt_error){ 0 } : jobs.items[0].error;
	}
	jobs_free(&jobs);
}

/* A container that was given some of the host's GPUs does not answer for the rest. */
static bool is_given_a_part(const struct inventory *inventory)
{
	size_t here = 0;
	for (size_t i = 0; i < inventory->count; i++)
		here += inventory->gpus[i].index >= 0;
	return here && here < inventory->count;
}

static void examine_strays(struct examination *exam)
{
	bool counts = !is_given_a_part(&exam->targets.inventory);
	host_find_strays(&exam->targets.inventory, &exam->xids, &exam->host);
	if (argument(exam->call, &device_option).given ||
	    (!counts && !argument(exam->call, &all_option).given))
		return;
	for (size_t i = 0; i < exam->host.stray_count; i++) {
		const struct stray_card *card = &exam->host.strays[i];
		const struct gpu gpu = { .index = -1, .minor = -1, .address = card->address };
		struct findings findings;
		stray_check(card, &findings);
		add_rows(exam, &gpu, NULL, &findings, counts);
	}
}

/* A driver that cannot be used is a finding. Only a wrong --device fails the command. */
static enum rmt_status find_gpus(struct examination *exam, struct rmt_error *err)
{
	struct targets *targets = &exam->targets;
	struct rmt_error *driver_error = &exam->host.driver_error;
	enum rmt_status status = targets_find(exam->call, targets, err);
	if (status && inventory_require_gpu(&targets->inventory, NULL) == RMT_OK)
		return status;
	text_copy(exam->host.driver_version, sizeof(exam->host.driver_version),
		  targets->inventory.driver_version);
	if (status) {
		targets->chosen = 0;
		*driver_error = *err;
		exam->host.gpus_are_withheld = targets->inventory.gpus[0].is_withheld;
		if (!targets->inventory.count)
			inventory_from_host(&targets->inventory, RMT_STATE_OK);
	} else if (!targets->driver_answers && exam->call->worst == RMT_ERR_NO_PERMISSION) {
		int errnum = -host_may_open(RM_CONTROL_NODE);
		rm_node_error(driver_error, RM_CONTROL_NODE, errnum ? errnum : EPERM);
	} else if (!targets->driver_answers) {
		error_set(driver_error, exam->call->worst, RM_CONTROL_NODE " did not answer");
	}
	return RMT_OK;
}

static enum rmt_status run_health(struct invocation *call, struct rmt_error *err)
{
	struct examination *exam = calloc(1, sizeof(*exam));
	if (!exam)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	exam->call = call;
	read_xids(exam);
	enum rmt_status status = find_gpus(exam, err);
	if (!status && exam->targets.chosen)
		status = examine_gpus(exam, err);
	if (!status) {
		struct findings findings;
		examine_strays(exam);
		examine_unstarted_library(exam);
		host_check(&exam->host, &exam->xids, &findings);
		add_rows(exam, NULL, NULL, &findings, true);
		call->worst = exam->failure;
	}
	if (call->report.format == FORMAT_TABLE && !argument(call, &checks_option).given)
		invocation_hide(call, "check");
	free(exam);
	return status;
}

const struct command health_command = {
	.noun = "health",
	.summary = "Say what is wrong with each GPU and the host, and what to do",
	.details = "What could not be checked is unknown, never ok. The exit status is 0 unless a "
		   "verdict is fail.",
	.example = "rmtool health --checks -d 0",
	.options = OPTIONS(&checks_option, &since_option, GPU_OPTIONS),
	.subject = "health",
	.fields = FIELD_GROUPS(gpu_fields, health_fields),
	.columns = "scope,index,uuid,name,pci_address,state,check,verdict,cause,action,evidence",
	.table_columns = "scope,index,pci_address,check,verdict,cause,action,evidence",
	.remote = REMOTE_READ,
	.run = run_health,
};

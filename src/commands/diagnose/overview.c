// SPDX-License-Identifier: MIT
/* What bare `rmtool` prints: a line for each GPU with its load, its verdict and its jobs. */
#include <stdlib.h>
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "commands/diagnose/examination.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"
#include "lib/host/pods.h"
#include "runtime/monitor/process_list.h"
#include "runtime/monitor/version_check.h"

#define SHOWN_FIELDS (FIELD(MEM_USED_BYTES) | FIELD(MEM_TOTAL_BYTES) | FIELD(POWER_MW))

enum {
	MOST_JOBS_NAMED = 2
};

static const struct field overview_fields[] = {
	{ "verdict", "HEALTH", "As health gives it: ok, warn, fail or unknown", FIELD_TEXT,
	  .role = ROLE_GAUGE },
	{ "gpu_utilization_percent", "UTIL", "Share of time that the GPU was busy", FIELD_UNSIGNED,
	  UNIT_PERCENT, ROLE_GAUGE },
	{ "mem_used_bytes", "MEMORY", "Video memory in use", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "mem_total_bytes", "OF", "All video memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "power_mw", "POWER", "Power draw", FIELD_UNSIGNED, UNIT_MILLIWATTS, ROLE_GAUGE },
	{ "temperature_c", "TEMP", "Temperature", FIELD_SIGNED, UNIT_CELSIUS, ROLE_GAUGE },
	{ "jobs", NULL, "The first jobs or programs on it, each with its user", FIELD_TEXT },
	{ "trouble", NULL, "The cause of a warning or a failure, and what to do", FIELD_TEXT },
	{ 0 },
};

static struct formatted job_title(const struct host_process *process, uint32_t pid)
{
	if (!process_is_named(process))
		return formatted("pid %u", pid);
	const struct formatted job = pod_or_job_title(&process->workload);
	return formatted("%s (%s)", *job.text ? job.text : process->name, process->user);
}

/* A job with many processes is named once. */
static void set_jobs(struct rows *rows, struct row *row, const struct gpu_process_list *gpu)
{
	struct formatted named[MOST_JOBS_NAMED];
	struct formatted jobs = { "" };
	size_t count = 0;
	size_t others = 0;
	for (size_t i = 0; i < gpu->count; i++) {
		const struct formatted title =
			job_title(gpu->tasks[i].process, gpu->tasks[i].user.pid);
		size_t twin = 0;
		while (twin < count && strcmp(named[twin].text, title.text) != 0)
			twin++;
		if (twin == MOST_JOBS_NAMED) {
			others++;
		} else if (twin == count) {
			text_append(jobs.text, sizeof(jobs), "%s%s", count ? ", " : "", title.text);
			named[count++] = title;
		}
	}
	if (others)
		text_append(jobs.text, sizeof(jobs), " and %zu more process%s", others,
			    others == 1 ? "" : "es");
	row_set_text_or_gap(rows, row, "jobs", jobs.text, gpu->users_gap);
}

static struct formatted trouble_of(const struct finding *finding)
{
	if (finding->verdict < VERDICT_WARN)
		return (struct formatted){ "" };
	return formatted("%s; %s", finding->cause, finding->action);
}

/* Returns the GPU's verdict. */
static struct finding add_gpu(struct examination *exam, const struct view *view,
			      const struct gpu_process_list *processes)
{
	struct invocation *call = exam->call;
	const struct rmt_reading *reading = &view->reading;
	const struct finding health = node_gpu_verdict(exam->monitor.node, view);
	struct row *row = add_gpu_row(call, &exam->targets.inventory, &view->gpu, &view->labels);
	row_set_text(&call->rows, row, "verdict", verdict_name(health.verdict));
	row_set_text(&call->rows, row, "trouble", trouble_of(&health).text);
	set_reading_field(call, row, "gpu_utilization_percent", reading,
			  RMT_GPU_UTILIZATION_PERCENT);
	set_reading_field(call, row, "mem_used_bytes", reading, RMT_MEM_USED_BYTES);
	set_reading_field(call, row, "mem_total_bytes", reading, RMT_MEM_TOTAL_BYTES);
	set_reading_field(call, row, "power_mw", reading, RMT_POWER_MW);
	set_reading_field(call, row, "temperature_c", reading, RMT_TEMPERATURE_C);
	set_jobs(&call->rows, row, processes);
	if (view->gpu.state != RMT_STATE_OK && view->error.status)
		complain(call, &view->gpu, &view->error);
	remark_asleep(&call->caller, &view->gpu);
	return health;
}

/* The monitor still has the GPUs open, so that none is started twice. */
static enum rmt_status list_processes(struct examination *exam, struct process_list **list,
				      struct rmt_error *err)
{
	const struct view *view = exam->views;
	/* A GPU that has not answered the monitor is not waited for again. */
	FOR_EACH_BIT(position, exam->targets.chosen)
		exam->targets.inventory.gpus[position].state = (view++)->gpu.state;
	if (process_list_take(&exam->call->caller, &exam->targets, LIST_PROCESSES | LIST_NAMES,
			      list, err))
		return err->status;
	process_table_name_pods(&(*list)->table, argument(exam->call, &pod_links_option).text);
	return RMT_OK;
}

/* Describes the GPUs that answer, as in "8 x NVIDIA B200, 179.1 GiB". Empty unless all are alike.
 */
static struct formatted common_model(const struct rows *rows)
{
	struct formatted model = { "" };
	size_t count = 0;
	for (size_t i = 0; i < rows->count; i++) {
		const struct value *name = row_value(rows, rows->items[i], "name");
		const struct value *total = row_value(rows, rows->items[i], "mem_total_bytes");
		if (name->gap || total->gap)
			continue;
		const struct formatted own =
			formatted("%s, %s", name->text, size_text(total->number).text);
		if (count++ && strcmp(own.text, model.text) != 0)
			return formatted("%s", "");
		model = own;
	}
	return count ? formatted("%zu x %s", count, model.text) : model;
}

static enum rmt_status report(struct examination *exam, const struct process_list *list,
			      struct rmt_error *err)
{
	struct invocation *call = exam->call;
	const struct view *view = exam->views;
	struct finding worst = { 0 };
	FOR_EACH_BIT(position, exam->targets.chosen) {
		const struct finding health = add_gpu(exam, view++, &list->gpus[position]);
		if (health.verdict > worst.verdict)
			worst = health;
	}
	if (worst.verdict < VERDICT_WARN && call->report.format == FORMAT_TABLE)
		invocation_hide(call, "trouble");
	/* Saying once what all GPUs have in common leaves room for the jobs on each one's line. */
	const struct formatted model = common_model(&call->rows);
	if (*model.text && call->report.format == FORMAT_TABLE &&
	    !call->report.has_chosen_columns && terminal_width(stdout)) {
		invocation_hide(call, "name");
		invocation_hide(call, "mem_total_bytes");
		remark(call, NULL, model.text);
	}
	if (invocation_emit(call, err))
		return err->status;
	version_check_run(&exam->monitor.node->host);
	const struct finding host = node_host_verdict(exam->monitor.node);
	if (host.verdict >= VERDICT_WARN)
		remarkf(call, "host %s: %s", verdict_name(host.verdict), trouble_of(&host).text);
	if (worst.verdict == VERDICT_UNKNOWN)
		remarkf(call, "health is unknown: %s", worst.cause);
	if (call->report.width)
		remarkf(call, "driver %s; see also rmtool top, rmtool health and rmtool --help",
			exam->targets.inventory.driver_version);
	return RMT_OK;
}

static enum rmt_status examine(struct examination *exam, struct invocation *call,
			       struct rmt_error *err)
{
	const struct monitor_settings settings = { .readings = { .fields = SHOWN_FIELDS } };
	struct process_list *list = NULL;
	if (examination_open(exam, call, settings, err))
		return err->status;
	/* This may be the first thing that a new user runs. */
	if (!exam->targets.chosen)
		return fail(err, never_ok(exam->driver_error.status),
			    "%s. For the commands, see rmtool --help; to try a simulated machine, "
			    "run: rmtool sim run -- rmtool",
			    exam->driver_error.message);
	if (examination_read(exam, err) || list_processes(exam, &list, err))
		return err->status;
	monitor_stop(&exam->monitor);
	enum rmt_status status = report(exam, list, err);
	process_list_free(list);
	return status;
}

static enum rmt_status show_overview(struct invocation *call, struct rmt_error *err)
{
	struct examination *exam = calloc(1, sizeof(*exam));
	if (!exam)
		return fail_no_memory(err);
	enum rmt_status status = examine(exam, call, err);
	monitor_close(&exam->monitor);
	free(exam);
	return status;
}

const struct command overview_command = {
	.name = "overview",
	.summary = "Show the GPUs, their health and their jobs; bare rmtool does this",
	.details = "A verdict does not change the exit status here. In a script, use health.",
	.example = "rmtool overview",
	.options = OPTIONS(GPU_OPTIONS, &pod_links_option),
	.subject = "overview",
	.fields = FIELD_GROUPS(gpu_fields, overview_fields),
	.table_columns = "index,name,verdict,gpu_utilization_percent,mem_used_bytes,"
			 "mem_total_bytes,power_mw,temperature_c,jobs,trouble",
	.run = show_overview,
};

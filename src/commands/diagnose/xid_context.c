// SPDX-License-Identifier: MIT
#include "commands/diagnose/xid_context.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/monitor/pid_name_cache.h"
#include "runtime/worker/targets.h"

/* Indexes shift when a GPU is bound or unbound. */
#define SCAN_PERIOD (10 * SECOND)

const struct field xid_context_fields[] = {
	{ "index", "GPU", "On the live log, the GPU's position in PCI order", FIELD_UNSIGNED },
	{ "job", NULL,
	  "On the live log, the job of a process that still runs: SCHEDULER:JOB, else pod:UID, "
	  "else RUNTIME:ID",
	  FIELD_TEXT },
	{ 0 },
};

static void say_nothing(const char *line)
{
	(void)line;
}

/* The log is read because something is wrong, so a driver that fails must not fail the listing. */
static void scan(struct xid_context *context, const struct invocation *call)
{
	struct caller quiet = call->caller;
	struct targets targets;
	struct rmt_error ignored;
	quiet.say = say_nothing;
	targets_find(&quiet, &targets, &ignored);
	context->inventory = targets.inventory;
	context->next_scan = targets.driver_answers ? clock_now() + SCAN_PERIOD : INT64_MAX;
}

void xid_set_index(struct xid_context *context, struct invocation *call, struct row *row,
		   const struct xid *xid)
{
	if (!xid->has_address || xid->kind == XID_OF_SWITCH || !invocation_wants(call, "index"))
		return;
	if (clock_now() >= context->next_scan)
		scan(context, call);
	for (size_t i = 0; i < context->inventory.count; i++) {
		const struct gpu *gpu = &context->inventory.gpus[i];
		if (gpu->index >= 0 && is_same_slot(gpu->address, xid->address))
			row_set(&call->rows, row, "index", gpu->index);
	}
}

/* Whether the process that has the pid now is the one that the driver named. */
static bool is_the_named_one(const struct host_process *process, const struct rows *rows,
			     struct row *row, bool shares_pids)
{
	const char *name = row_value(rows, row, "process")->text;
	/* A process's start counts from the boot, with any time that the machine was suspended. */
	int64_t occurred = clock_read(CLOCK_BOOTTIME) - (clock_wall() - row->time);
	int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
	if (row_value(rows, row, "occurred")->gap || occurred < 0 ||
	    process->started > (uint64_t)(occurred / tick))
		return false;
	/* In a container the host's pid may be another process's, so the name must agree too. */
	return shares_pids || (name && strcmp(process->name, name) == 0);
}

/* Returns 0 if the Xid names no process. */
static uint32_t pid_of(const struct rows *rows, struct row *row)
{
	return row_value(rows, row, "pid")->number;
}

static void set_job(struct rows *rows, struct row *row, const struct pid_name_cache *names,
		    bool shares_pids)
{
	const struct host_process *process = pid_name_cache_find(names, pid_of(rows, row));
	if (!process_is_named(process))
		row_set_gap(rows, row, "job", process_gap(process));
	else if (is_the_named_one(process, rows, row, shares_pids))
		row_set_unless_empty(rows, row, "job", workload_title(&process->workload).text);
}

enum rmt_status xid_set_jobs(struct invocation *call, struct rmt_error *err)
{
	struct rows *rows = &call->rows;
	size_t count = 0;
	if (!rows->count || !invocation_wants(call, "job"))
		return RMT_OK;
	uint32_t *pids = calloc(rows->count, sizeof(*pids));
	if (!pids)
		return fail_no_memory(err);
	for (size_t i = 0; i < rows->count; i++)
		if (pid_of(rows, rows->items[i]))
			pids[count++] = pid_of(rows, rows->items[i]);
	struct pid_name_cache names;
	pid_name_cache_init(&names, DETAIL_JOB, call->caller.limits.answer);
	enum rmt_status status = pid_name_cache_request(&names, pids, count, err);
	pid_name_cache_wait(&names);
	bool shares_pids = count && host_pid_namespace() == PID_NAMESPACE_FIRST;
	for (size_t i = 0; !status && i < rows->count; i++)
		if (pid_of(rows, rows->items[i]))
			set_job(rows, rows->items[i], &names, shares_pids);
	pid_name_cache_free(&names);
	free(pids);
	return status;
}

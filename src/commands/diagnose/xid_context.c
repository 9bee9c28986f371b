// SPDX-License-Identifier: MIT
#include "commands/diagnose/xid_context.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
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

struct awaited_job {
	struct row *row;
	uint32_t pid;
	int64_t wall_time;
	char process[sizeof(((struct xid *)0)->process)];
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

static void set_index(struct xid_context *context, struct invocation *call, struct row *row,
		      const struct xid *xid)
{
	if (clock_now() >= context->next_scan)
		scan(context, call);
	for (size_t i = 0; i < context->inventory.count; i++) {
		const struct gpu *gpu = &context->inventory.gpus[i];
		if (gpu->index >= 0 && is_same_slot(gpu->address, xid->address))
			row_set(&call->rows, row, "index", gpu->index);
	}
}

static void await_job(struct xid_context *context, struct invocation *call, struct row *row,
		      const struct xid *xid)
{
	if (context->count == context->capacity) {
		size_t capacity = 2 * context->capacity + 16;
		void *larger = reallocarray(context->awaited, capacity, sizeof(*context->awaited));
		call->rows.out_of_memory |= !larger;
		if (!larger)
			return;
		context->awaited = larger;
		context->capacity = capacity;
	}
	struct awaited_job *job = &context->awaited[context->count++];
	*job = (struct awaited_job){ row, xid->pid, xid->wall_time };
	text_copy(job->process, sizeof(job->process), xid->process);
}

void xid_context_add(struct xid_context *context, struct invocation *call, struct row *row,
		     const struct xid *xid)
{
	if (xid->has_address && xid->kind != XID_OF_SWITCH && invocation_wants(call, "index"))
		set_index(context, call, row, xid);
	if (xid->pid > 0 && invocation_wants(call, "job"))
		await_job(context, call, row, xid);
}

/* Whether the process that has the pid now is the one that the driver named. */
static bool is_the_named_one(const struct host_process *process, const struct awaited_job *job,
			     bool shares_pids)
{
	/* A process's start is counted from the boot, with any time that the machine was suspended.
	 */
	int64_t occurred = clock_read(CLOCK_BOOTTIME) - (clock_wall() - job->wall_time);
	int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
	if (occurred < 0 || process->started > (uint64_t)(occurred / tick))
		return false;
	/* In a container the host's pid may be another process's, so the name must agree too. */
	return shares_pids || (*job->process && strcmp(process->name, job->process) == 0);
}

static void set_job(struct rows *rows, const struct awaited_job *job,
		    const struct pid_name_cache *names, bool shares_pids)
{
	const struct host_process *process = pid_name_cache_find(names, job->pid);
	char title[WORKLOAD_TITLE_SIZE];
	if (!process_is_named(process))
		row_set_gap(rows, job->row, "job", process_gap(process));
	else if (is_the_named_one(process, job, shares_pids) &&
		 *workload_title(&process->workload, title))
		row_set_text(rows, job->row, "job", title);
}

enum rmt_status xid_context_finish(struct xid_context *context, struct invocation *call,
				   struct rmt_error *err)
{
	size_t count = context->count;
	if (!count)
		return RMT_OK;
	context->count = 0;
	uint32_t *pids = calloc(count, sizeof(*pids));
	if (!pids)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	for (size_t i = 0; i < count; i++)
		pids[i] = context->awaited[i].pid;
	struct pid_name_cache names;
	pid_name_cache_init(&names, 0, call->caller.limits.answer);
	enum rmt_status status = pid_name_cache_request(&names, pids, count, err);
	pid_name_cache_wait(&names);
	bool shares_pids = host_pid_namespace() == PID_NAMESPACE_FIRST;
	for (size_t i = 0; !status && i < count; i++)
		set_job(&call->rows, &context->awaited[i], &names, shares_pids);
	pid_name_cache_free(&names);
	free(pids);
	return status;
}

void xid_context_free(struct xid_context *context)
{
	free(context->awaited);
}

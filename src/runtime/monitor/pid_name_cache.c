// SPDX-License-Identifier: MIT
#include "runtime/monitor/pid_name_cache.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/host/slurm.h"

#define RENEWAL_PERIOD (10 * SECOND)

static void free_list(struct name_list *list)
{
	shared_free(list->items, list->count * sizeof(*list->items));
	*list = (struct name_list){ 0 };
}

/* It reads no process's arguments, since that is where the first worker may be stuck. */
static enum rmt_status look_up_names(const struct worker_call_args *args, struct rmt_error *err)
{
	(void)err;
	const struct pid_name_cache *pid_names = args->context;
	const struct name_list *list = &pid_names->sought;
	host_processes_examine(list->items, list->count,
			       (struct scan_progress){ worker_renew_deadline, args });
	return RMT_OK;
}

static enum rmt_status look_up_all(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct pid_name_cache *pid_names = args->context;
	const struct name_list *list = &pid_names->sought;
	const struct scan_progress progress = { worker_renew_deadline, args };
	look_up_names(args, err);
	slurm_find_job_numbers(list->items, list->count, pid_names->known.items,
			       pid_names->known.count, progress);
	host_processes_add_commands(list->items, list->count, progress);
	return RMT_OK;
}

/* Returns how many of the pids it knows. */
static size_t forget_others(struct name_list *list, const uint32_t *pids, size_t count)
{
	size_t known = 0;
	size_t next = 0;
	for (size_t i = 0; i < list->count; i++) {
		struct host_process *process = &list->items[i];
		while (next < count && pids[next] < process->pid)
			next++;
		if (next == count || pids[next] != process->pid)
			process->standing = PID_UNEXAMINED;
		known += process->standing != PID_UNEXAMINED;
	}
	return known;
}

void pid_name_cache_request(struct pid_name_cache *pid_names, const uint32_t *pids, size_t count,
			    int64_t now)
{
	struct name_list *sought = &pid_names->sought;
	bool renews = now >= pid_names->renewal;
	bool is_complete = forget_others(&pid_names->known, pids, count) == count;
	bool first_is_stuck = worker_call_is_busy(&pid_names->workers[0]);
	struct worker_call *worker = &pid_names->workers[first_is_stuck];
	if (!count || (is_complete && !renews) || sought->items || worker_call_is_busy(worker))
		return;
	sought->items = shared_allocate(count * sizeof(*sought->items));
	if (!sought->items)
		return;
	sought->count = count;
	for (size_t i = 0; i < count; i++) {
		const struct host_process *known = pid_name_cache_find(pid_names, pids[i]);
		if (known->standing != PID_UNEXAMINED && (!renews || first_is_stuck))
			memcpy(&sought->items[i], known, sizeof(*known));
		sought->items[i].pid = pids[i];
	}
	const struct worker_call_kind kind = { first_is_stuck ? look_up_names : look_up_all,
					       .title = "/proc" };
	if (worker_call_start(worker, &kind, pid_names, (struct time_limits){ pid_names->deadline },
			      NULL))
		free_list(sought);
	if (renews)
		pid_names->renewal = now + RENEWAL_PERIOD;
}

bool pid_name_cache_collect(struct pid_name_cache *pid_names, int64_t now)
{
	bool has_news = false;
	for (size_t i = 0; i < COUNT(pid_names->workers); i++) {
		enum worker_call_state state = worker_call_poll(&pid_names->workers[i], now);
		has_news |= state == CALL_ENDED || state == CALL_LATE;
	}
	if (has_news) {
		slurm_keep_job_names(pid_names->sought.items, pid_names->sought.count,
				     pid_names->known.items, pid_names->known.count);
		free_list(&pid_names->known);
		pid_names->known = pid_names->sought;
		pid_names->sought = (struct name_list){ 0 };
	}
	return has_news;
}

const struct host_process *pid_name_cache_find(const struct pid_name_cache *pid_names, uint32_t pid)
{
	return host_processes_find(pid_names->known.items, pid_names->known.count, pid);
}

void pid_name_cache_free(struct pid_name_cache *pid_names)
{
	for (size_t i = 0; i < COUNT(pid_names->workers); i++)
		worker_call_free(&pid_names->workers[i]);
	free_list(&pid_names->known);
	free_list(&pid_names->sought);
}

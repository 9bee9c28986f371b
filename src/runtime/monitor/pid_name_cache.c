// SPDX-License-Identifier: MIT
#include "runtime/monitor/pid_name_cache.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/host/slurm.h"

#define RENEWAL_PERIOD (10 * SECOND)

static void free_list(struct name_list *list)
{
	shared_free(list->items, list->count * sizeof(*list->items));
	shared_free((void *)list->last_progress, sizeof(*list->last_progress));
	*list = (struct name_list){ 0 };
}

static void note_progress(const void *context)
{
	const struct name_list *list = context;
	*list->last_progress = clock_now();
}

/* It reads no process's arguments, since that is where the first worker may be stuck. */
static void look_up_names(void *context)
{
	const struct pid_name_cache *pid_names = context;
	const struct name_list *list = &pid_names->sought;
	host_processes_examine(list->items, list->count, (struct progress){ note_progress, list });
}

static void look_up_all(void *context)
{
	const struct pid_name_cache *pid_names = context;
	const struct name_list *list = &pid_names->sought;
	const struct progress progress = { note_progress, list };
	look_up_names(context);
	slurm_find_job_numbers(list->items, list->count, pid_names->known.items,
			       pid_names->known.count, progress);
	host_processes_add_commands(list->items, list->count, progress);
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
	bool first_is_stuck = pid_names->async_calls[0].worker.pid;
	struct async_call *async_call = &pid_names->async_calls[first_is_stuck];
	if (!count || (is_complete && !renews) || sought->items || async_call->worker.pid)
		return;
	sought->items = shared_allocate(count * sizeof(*sought->items));
	sought->last_progress = shared_allocate(sizeof(*sought->last_progress));
	sought->count = count;
	if (!sought->items || !sought->last_progress) {
		free_list(sought);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		const struct host_process *known = pid_name_cache_find(pid_names, pids[i]);
		if (known->standing != PID_UNEXAMINED && (!renews || first_is_stuck))
			memcpy(&sought->items[i], known, sizeof(*known));
		sought->items[i].pid = pids[i];
	}
	if (!async_call_start(async_call, "/proc", first_is_stuck ? look_up_names : look_up_all,
			      pid_names, now + pid_names->deadline))
		free_list(sought);
	if (renews)
		pid_names->renewal = now + RENEWAL_PERIOD;
}

bool pid_name_cache_collect(struct pid_name_cache *pid_names, int64_t now)
{
	bool has_news = false;
	for (size_t i = 0; i < COUNT(pid_names->async_calls); i++) {
		struct async_call *async_call = &pid_names->async_calls[i];
		if (pid_names->sought.last_progress && *pid_names->sought.last_progress)
			async_call->due = *pid_names->sought.last_progress + pid_names->deadline;
		enum async_call_state state = async_call_check(async_call, now);
		has_news |= state == ASYNC_CALL_ENDED || state == ASYNC_CALL_LATE;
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
	for (size_t i = 0; i < COUNT(pid_names->async_calls); i++)
		async_call_abandon(&pid_names->async_calls[i]);
	free_list(&pid_names->known);
	free_list(&pid_names->sought);
}

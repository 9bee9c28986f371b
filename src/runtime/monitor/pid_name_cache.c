// SPDX-License-Identifier: MIT
#include "runtime/monitor/pid_name_cache.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/host/cuda_process.h"
#include "lib/host/slurm.h"

#define RENEWAL_PERIOD (10 * SECOND)
#define USAGE_PERIOD (2 * SECOND)

void pid_name_cache_init(struct pid_name_cache *cache, enum name_detail detail, int64_t deadline)
{
	*cache = (struct pid_name_cache){ .detail = detail, .deadline = deadline };
}

static void free_list(struct name_list *list)
{
	shared_free(list->items, list->count * sizeof(*list->items));
	*list = (struct name_list){ 0 };
}

/* The fallback reads no process's arguments, since that is where the first worker may hang. */
static enum rmt_status look_up_names(const struct worker_call_args *args, struct rmt_error *err)
{
	(void)err;
	const struct pid_name_cache *cache = args->context;
	const struct name_list *list = &cache->sought;
	host_processes_examine(list->items, list->count,
			       (struct scan_progress){ worker_renew_deadline, args });
	for (size_t i = 0; cache->measures_usage && i < list->count; i++)
		host_process_measure(&list->items[i],
				     pid_name_cache_find(cache, list->items[i].pid));
	return RMT_OK;
}

static enum rmt_status look_up_all(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct pid_name_cache *cache = args->context;
	const struct name_list *list = &cache->sought;
	const struct scan_progress progress = { worker_renew_deadline, args };
	look_up_names(args, err);
	slurm_find_job_numbers(list->items, list->count, cache->known.items, cache->known.count,
			       progress);
	if (cache->detail >= DETAIL_COMMAND)
		host_processes_add_commands(list->items, list->count, progress);
	if (cache->detail >= DETAIL_CUDA)
		host_processes_look_for_cuda(list->items, list->count, progress);
	return RMT_OK;
}

/* Marks each process that is not in `pids` as unexamined. Returns how many stay known. */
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

enum rmt_status pid_name_cache_request(struct pid_name_cache *cache, uint32_t *pids, size_t count,
				       struct rmt_error *err)
{
	int64_t now = clock_now();
	count = pids_make_unique(pids, count);
	struct name_list *sought = &cache->sought;
	bool renews = now >= cache->renewal;
	bool is_complete = forget_others(&cache->known, pids, count) == count;
	bool is_due = renews || (cache->measures_usage && now >= cache->next_usage);
	bool first_is_stuck = worker_call_is_busy(&cache->workers[0]);
	struct worker_call *worker = &cache->workers[first_is_stuck];
	if (!count || (is_complete && !is_due) || sought->items || worker_call_is_busy(worker))
		return RMT_OK;
	sought->items = shared_allocate(count * sizeof(*sought->items));
	if (!sought->items)
		return fail_no_memory(err);
	sought->count = count;
	for (size_t i = 0; i < count; i++) {
		const struct host_process *known = pid_name_cache_find(cache, pids[i]);
		if (known->standing != PID_UNEXAMINED && (!renews || first_is_stuck))
			memcpy(&sought->items[i], known, sizeof(*known));
		sought->items[i].pid = pids[i];
	}
	const struct worker_call_kind kind = { first_is_stuck ? look_up_names : look_up_all,
					       .title = "/proc" };
	enum rmt_status status = worker_call_start(worker, &kind, cache,
						   (struct time_limits){ cache->deadline }, err);
	if (status)
		free_list(sought);
	cache->next_usage = now + USAGE_PERIOD;
	if (renews)
		cache->renewal = now + RENEWAL_PERIOD;
	return status;
}

static void take_sought(struct pid_name_cache *cache)
{
	slurm_keep_job_names(cache->sought.items, cache->sought.count, cache->known.items,
			     cache->known.count);
	free_list(&cache->known);
	cache->known = cache->sought;
	cache->sought = (struct name_list){ 0 };
}

void pid_name_cache_collect(struct pid_name_cache *cache, int64_t now)
{
	for (size_t i = 0; i < COUNT(cache->workers); i++) {
		enum worker_call_state state = worker_call_poll(&cache->workers[i], now);
		if (state == CALL_ENDED || state == CALL_LATE)
			take_sought(cache);
	}
}

void pid_name_cache_wait(struct pid_name_cache *cache)
{
	if (!cache->sought.items)
		return;
	worker_call_wait(&cache->workers[0]);
	worker_call_free(&cache->workers[0]);
	take_sought(cache);
}

const struct host_process *pid_name_cache_find(const struct pid_name_cache *cache, uint32_t pid)
{
	return host_processes_find(cache->known.items, cache->known.count, pid);
}

void pid_name_cache_free(struct pid_name_cache *cache)
{
	for (size_t i = 0; i < COUNT(cache->workers); i++)
		worker_call_free(&cache->workers[i]);
	free_list(&cache->known);
	free_list(&cache->sought);
}

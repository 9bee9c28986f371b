// SPDX-License-Identifier: MIT
#include "runtime/monitor/roster.h"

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
	const struct roster *roster = context;
	const struct name_list *list = &roster->sought;
	host_processes_examine(list->items, list->count, (struct progress){ note_progress, list });
}

static void look_up_all(void *context)
{
	const struct roster *roster = context;
	const struct name_list *list = &roster->sought;
	const struct progress progress = { note_progress, list };
	look_up_names(context);
	slurm_find_job_numbers(list->items, list->count, roster->known.items, roster->known.count,
			       progress);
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

void roster_request(struct roster *roster, const uint32_t *pids, size_t count, int64_t now)
{
	struct name_list *sought = &roster->sought;
	bool renews = now >= roster->renewal;
	bool is_complete = forget_others(&roster->known, pids, count) == count;
	bool first_is_stuck = roster->errands[0].worker.pid;
	struct errand *errand = &roster->errands[first_is_stuck];
	if (!count || (is_complete && !renews) || sought->items || errand->worker.pid)
		return;
	sought->items = shared_allocate(count * sizeof(*sought->items));
	sought->last_progress = shared_allocate(sizeof(*sought->last_progress));
	sought->count = count;
	if (!sought->items || !sought->last_progress) {
		free_list(sought);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		const struct host_process *known = roster_find(roster, pids[i]);
		if (known->standing != PID_UNEXAMINED && (!renews || first_is_stuck))
			memcpy(&sought->items[i], known, sizeof(*known));
		sought->items[i].pid = pids[i];
	}
	if (!errand_start(errand, "/proc", first_is_stuck ? look_up_names : look_up_all, roster,
			  now + roster->deadline))
		free_list(sought);
	if (renews)
		roster->renewal = now + RENEWAL_PERIOD;
}

bool roster_collect(struct roster *roster, int64_t now)
{
	bool has_news = false;
	for (size_t i = 0; i < COUNT(roster->errands); i++) {
		struct errand *errand = &roster->errands[i];
		if (roster->sought.last_progress && *roster->sought.last_progress)
			errand->due = *roster->sought.last_progress + roster->deadline;
		enum errand_state state = errand_check(errand, now);
		has_news |= state == ERRAND_ENDED || state == ERRAND_LATE;
	}
	if (has_news) {
		slurm_keep_job_names(roster->sought.items, roster->sought.count,
				     roster->known.items, roster->known.count);
		free_list(&roster->known);
		roster->known = roster->sought;
		roster->sought = (struct name_list){ 0 };
	}
	return has_news;
}

const struct host_process *roster_find(const struct roster *roster, uint32_t pid)
{
	return host_processes_find(roster->known.items, roster->known.count, pid);
}

void roster_free(struct roster *roster)
{
	for (size_t i = 0; i < COUNT(roster->errands); i++)
		errand_abandon(&roster->errands[i]);
	free_list(&roster->known);
	free_list(&roster->sought);
}

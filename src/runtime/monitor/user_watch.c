// SPDX-License-Identifier: MIT
#include "runtime/monitor/user_watch.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/telemetry/nvml_rule.h"
#include "runtime/monitor/user_poll.h"

/* A GPU's worker renews its list at least this often, unless the interval is longer. */
#define USERS_PACE SECOND
#define NVML_USERS_PACE (3 * SECOND)

struct user_post {
	_Atomic uint32_t changes; /* counts each time that processes came or went */
	struct user_poll poll;
	struct user_lists from_rm, from_nvml;
};

static int64_t users_period(const struct user_watch *watch, int64_t pace)
{
	return MAX(pace, watch->store->settings.interval);
}

void user_watch_poll(void *context, size_t slot, const struct rm_source *source, bool is_new)
{
	const struct user_watch *watch = context;
	struct user_post *post = &watch->posts[slot];
	const struct polled_gpu gpu = { watch->store, &watch->store->slots[slot], source,
					watch->namespace == PID_NAMESPACE_FIRST };
	if (is_new)
		post->poll = (struct user_poll){ 0 };
	post->changes += user_poll_run(&post->poll, &gpu, &post->from_rm);
}

static uint32_t count_changes(const struct user_watch *watch)
{
	uint32_t changes = 0;
	for (size_t i = 0; watch->store && i < watch->store->slot_count; i++)
		changes += watch->posts[i].changes;
	return changes;
}

bool user_watch_has_news(const struct user_watch *watch)
{
	return count_changes(watch) != watch->changes_seen;
}

static enum rmt_state state_of(const struct user_watch *watch, size_t slot)
{
	return gpu_slot_state(watch->store, &watch->store->slots[slot], clock_now());
}

static bool rm_lacks_users(const struct user_watch *watch, size_t slot)
{
	const struct user_lists *lists = &watch->posts[slot].from_rm;
	uint32_t sequence = lists->sequence;
	return state_of(watch, slot) == RMT_STATE_OK &&
	       (!reading_store_uses_rm(watch->store) ||
		(sequence && !lists->lists[sequence % 2].time));
}

static enum rmt_status read_users_from_nvml(const struct worker_call_args *args,
					    struct rmt_error *err)
{
	const struct user_watch *watch = args->context;
	struct nvml nvml;
	if (nvml_load(&nvml, err) || nvml_start(&nvml, err))
		return err->status;
	for (size_t i = 0; i < watch->store->slot_count; i++) {
		struct view view;
		gpu_slot_view(watch->store, &watch->store->slots[i], clock_now(), &view);
		const struct gpu *gpu = &view.gpu;
		struct user_lists *lists = &watch->posts[i].from_nvml;
		nvml_device device = NULL;
		if (rm_lacks_users(watch, i) &&
		    nvml_find(&nvml, gpu->uuid, &gpu->address, &device, NULL) == RMT_OK)
			user_lists_publish(lists, users_read_nvml(&nvml, device,
								  user_lists_spare(lists), NULL));
	}
	nvml_stop(&nvml);
	return RMT_OK;
}

static bool needs_nvml(const struct user_watch *watch)
{
	bool is_needed = false;
	for (size_t i = 0; i < watch->store->slot_count; i++)
		is_needed |= rm_lacks_users(watch, i);
	return is_needed && !nvml_find_store_obstacle(watch->store, true, NULL);
}

static void tend_nvml_query(struct user_watch *watch, int64_t now)
{
	static const struct worker_call_kind kind = { read_users_from_nvml, .title = "NVML" };
	if (worker_call_poll(&watch->nvml_query, now) == CALL_IDLE &&
	    now >= watch->next_nvml_query && needs_nvml(watch)) {
		watch->next_nvml_query = now + NVML_USERS_PACE;
		worker_call_start(&watch->nvml_query, &kind, watch,
				  (struct time_limits){ watch->store->deadlines.start }, NULL);
	}
}

/*
 * Appends the latest list to the tasks, and starts over if its writer published meanwhile. Returns
 * false if that list is older than `oldest`.
 */
static bool add_tasks(struct user_watch *watch, int gpu, const struct user_lists *lists,
		      int64_t oldest)
{
	uint32_t sequence = 0;
	size_t count = 0;
	do {
		sequence = lists->sequence;
		const struct user_list *list = &lists->lists[sequence % 2];
		if (!list->time || list->time < oldest)
			return false;
		count = MIN(list->users.count, MAX_PROCESSES);
		for (size_t i = 0; i < count; i++)
			watch->tasks[watch->task_count + i] =
				(struct task){ gpu, list->users.items[i] };
	} while (lists->sequence != sequence);
	watch->task_count += count;
	return true;
}

static void update_tasks(struct user_watch *watch, int64_t now)
{
	int64_t deadline = watch->store->deadlines.answer;
	int64_t oldest_from_rm = now - users_period(watch, 2 * USERS_PACE) - deadline;
	int64_t oldest_from_nvml = now - 2 * users_period(watch, NVML_USERS_PACE) - deadline;
	watch->task_count = 0;
	for (size_t i = 0; i < watch->store->slot_count; i++) {
		const struct gpu_slot *slot = &watch->store->slots[i];
		const struct user_post *post = &watch->posts[i];
		int index = slot->gpu.index;
		watch->knows[i] = state_of(watch, i) == RMT_STATE_OK && !slot->resting &&
				  (add_tasks(watch, index, &post->from_rm, oldest_from_rm) ||
				   add_tasks(watch, index, &post->from_nvml, oldest_from_nvml));
	}
	pid_name_cache_collect(&watch->pid_names, now);
	uint32_t *pids = calloc(watch->task_count + 1, sizeof(*pids));
	for (size_t i = 0; pids && i < watch->task_count; i++)
		pids[i] = watch->tasks[i].user.pid;
	if (pids)
		pid_name_cache_request(&watch->pid_names, pids, watch->task_count, NULL);
	free(pids);
	for (size_t i = 0; i < watch->task_count; i++)
		watch->tasks[i].process =
			pid_name_cache_find(&watch->pid_names, watch->tasks[i].user.pid);
}

void user_watch_update(struct user_watch *watch, int64_t now)
{
	watch->changes_seen = count_changes(watch);
	tend_nvml_query(watch, now);
	update_tasks(watch, now);
}

enum rmt_status user_watch_open(struct user_watch *watch, const struct reading_store *store,
				struct rmt_error *err)
{
	*watch = (struct user_watch){ .store = store };
	pid_name_cache_init(&watch->pid_names, NAMES_WITH_COMMANDS, store->deadlines.answer);
	watch->namespace = host_pid_namespace();
	watch->posts = shared_allocate(RMT_MAX_GPUS * sizeof(*watch->posts));
	watch->tasks =
		reallocarray(NULL, (size_t)RMT_MAX_GPUS * MAX_PROCESSES, sizeof(*watch->tasks));
	if (!watch->posts || !watch->tasks)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	return RMT_OK;
}

void user_watch_close(struct user_watch *watch)
{
	pid_name_cache_free(&watch->pid_names);
	worker_call_free(&watch->nvml_query);
	shared_free(watch->posts, RMT_MAX_GPUS * sizeof(*watch->posts));
	free(watch->tasks);
	*watch = (struct user_watch){ 0 };
}

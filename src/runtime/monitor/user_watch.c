// SPDX-License-Identifier: MIT
#include "runtime/monitor/user_watch.h"

#include "lib/base/util.h"
#include "lib/telemetry/nvml_rule.h"
#include "runtime/monitor/user_poll.h"
#include "runtime/worker/start_up_pages.h"

/* A GPU's worker renews its list at least this often, unless the interval is longer. */
#define USERS_PACE SECOND
#define NVML_USERS_PACE (3 * SECOND)

struct user_post {
	_Atomic uint32_t changes; /* counts each time that processes came or went */
	struct user_poll poll;
	struct user_lists from_rm;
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
					watch->table.namespace == PID_NAMESPACE_FIRST };
	if (is_new)
		post->poll = (struct user_poll){ 0 };
	post->changes += user_poll_run(&post->poll, &gpu, &post->from_rm);
	if (is_new)
		release_start_up_pages();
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

static bool rm_reports_mig(const struct user_watch *watch, size_t slot)
{
	const struct user_lists *lists = &watch->posts[slot].from_rm;
	return state_of(watch, slot) == RMT_STATE_OK &&
	       lists->lists[lists->sequence % 2].users.has_mig;
}

static void start_nvml_query(struct user_watch *watch, int64_t now)
{
	const struct reading_store *store = watch->store;
	struct inventory slots;
	struct nvml_request request = { &slots, watch->table.wanted };
	for (size_t i = 0; i < store->slot_count; i++) {
		struct view view;
		bool lacks_users = rm_lacks_users(watch, i);
		if (!lacks_users &&
		    !((request.wanted & LIST_MIG_DEVICES) && rm_reports_mig(watch, i)))
			continue;
		gpu_slot_view(store, &store->slots[i], now, &view);
		slots.gpus[i] = view.gpu;
		if (lacks_users)
			nvml_request_add(&request, i, NULL);
		else
			request.devices |= BIT(i);
	}
	if (!(request.users || request.devices) || nvml_find_store_obstacle(store, true, NULL))
		return;
	watch->next_nvml_query = now + NVML_USERS_PACE;
	worker_call_start(&watch->running_query, &nvml_query, &request,
			  (struct time_limits){ store->deadlines.start }, NULL);
}

static void tend_nvml_query(struct user_watch *watch, int64_t now)
{
	enum worker_call_state state = worker_call_poll(&watch->running_query, now);
	if (state == CALL_IDLE && !watch->withholds_nvml && now >= watch->next_nvml_query)
		start_nvml_query(watch, now);
	if (state != CALL_ENDED || !worker_call_result(&watch->running_query, 0))
		return;
	worker_call_free(&watch->answered_query);
	watch->answered_query = watch->running_query;
	watch->running_query = (struct worker_call){ 0 };
}

/* NVML's answers from before this time no longer count. */
static int64_t oldest_from_nvml(const struct user_watch *watch, int64_t now)
{
	return now - 2 * users_period(watch, NVML_USERS_PACE) - watch->store->deadlines.answer;
}

const struct mig_devices *user_watch_mig_devices(const struct user_watch *watch, size_t slot)
{
	const struct nvml_answer *answers = worker_call_result(&watch->answered_query, 0);
	if (!answers || !answers[slot].devices_time ||
	    answers[slot].devices_time < oldest_from_nvml(watch, clock_now()))
		return NULL;
	return &answers[slot].devices;
}

/*
 * Adds one GPU's latest processes to the table, and starts over if its worker published meanwhile.
 * Returns false if neither source has a list that is fresh.
 */
static bool add_tasks(struct user_watch *watch, size_t slot, int64_t now)
{
	int64_t deadline = watch->store->deadlines.answer;
	int64_t oldest_from_rm = now - users_period(watch, 2 * USERS_PACE) - deadline;
	const struct user_lists *lists = &watch->posts[slot].from_rm;
	const struct nvml_answer *answers = worker_call_result(&watch->answered_query, 0);
	const struct gpu_users *from_nvml = nvml_answer_users(answers, slot);
	if (from_nvml && answers[slot].time < oldest_from_nvml(watch, now))
		from_nvml = NULL;
	for (size_t first = watch->table.count;; watch->table.count = first) {
		uint32_t sequence = lists->sequence;
		const struct user_list *list = &lists->lists[sequence % 2];
		const struct gpu_users *from_rm =
			list->time && list->time >= oldest_from_rm ? &list->users : NULL;
		process_table_add(&watch->table, watch->store->slots[slot].gpu.index, from_rm,
				  from_nvml);
		if (lists->sequence == sequence)
			return from_rm || from_nvml;
	}
}

void user_watch_update(struct user_watch *watch, int64_t now)
{
	watch->changes_seen = count_changes(watch);
	tend_nvml_query(watch, now);
	watch->table.count = 0;
	for (size_t i = 0; i < watch->store->slot_count; i++)
		watch->knows[i] = state_of(watch, i) == RMT_STATE_OK &&
				  !watch->store->slots[i].resting && add_tasks(watch, i, now);
	process_table_name(&watch->table, NULL);
}

enum rmt_status user_watch_open(struct user_watch *watch, const struct reading_store *store,
				unsigned extras, struct rmt_error *err)
{
	*watch = (struct user_watch){ .store = store };
	watch->posts = shared_allocate(RMT_MAX_GPUS * sizeof(*watch->posts));
	if (!watch->posts)
		return fail_no_memory(err);
	unsigned wanted = LIST_PROCESSES | LIST_NAMES | extras;
	return process_table_open(&watch->table, wanted, store->deadlines.answer, err);
}

void user_watch_close(struct user_watch *watch)
{
	process_table_close(&watch->table);
	worker_call_free(&watch->running_query);
	worker_call_free(&watch->answered_query);
	shared_free(watch->posts, RMT_MAX_GPUS * sizeof(*watch->posts));
	*watch = (struct user_watch){ 0 };
}

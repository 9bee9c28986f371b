// SPDX-License-Identifier: MIT
#include "runtime/monitor/user_poll.h"

#include <malloc.h>

#include "lib/base/util.h"

#define LOOK_PACE (400 * MILLISECOND)
/* Processes are listed at most this often, however busy the heap is. */
#define LISTING_PACE (900 * MILLISECOND)
/* Shares are read this often while a process is new, since its share is still growing then. */
#define NEWCOMER_PACE (4 * SECOND)

/*
 * A number that changes when any process allocates or frees video memory, or 0 if there is none.
 * The page counts such changes, even those that leave the sum as it was.
 */
static uint64_t take_heap_mark(const struct polled_gpu *gpu)
{
	const uint8_t *section = gpu->source->heap_section;
	uint64_t count = 0;
	int64_t used = 0;
	if (section)
		page_copy(&count, section, sizeof(count));
	if (count && gpu->source->mig == MIG_OFF)
		return count;
	return gpu_slot_peek(gpu->slot, RMT_MEM_USED_BYTES, &used) ? count + used + 1 : 0;
}

static bool has_turn(const struct polled_gpu *gpu, enum lock_use use, int64_t last, int64_t now)
{
	return now >= reading_store_lock_turn(gpu->store, gpu->slot, use, last);
}

static bool needs_listing(struct user_poll *poll, const struct polled_gpu *gpu, uint64_t mark,
			  int64_t now)
{
	if (!poll->last_listing)
		return true;
	if (now - poll->last_listing < MAX(LISTING_PACE, poll->listing_pause))
		return false;
	if (!mark || mark != poll->heap_mark || poll->listing_pause)
		return true;
	if (!has_turn(gpu, LOCK_USE_PROCESSES, poll->last_check, now))
		return false;
	poll->last_check = now;
	return users_may_have_changed(&gpu->source->device, &poll->reader);
}

static bool have_the_same_pids(const struct gpu_users *a, const struct gpu_users *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (a->items[i].pid != b->items[i].pid)
			return false;
	return a->count == b->count;
}

/*
 * Adds the page's samples of each process's load to the history, and returns whether any are
 * recent. The page has them from driver 590, under the host's pids.
 */
static bool take_page_samples(struct user_poll *poll, const struct polled_gpu *gpu, int64_t now)
{
	const struct page_map *map = &gpu->source->map;
	const uint8_t *section = gpu->source->process_section;
	const struct abi_struct *type = section ? abi_struct(map->abi, "RUSD_PROC_UTIL") : NULL;
	uint64_t copy[PAGE_MAX_SIZE / 8 / sizeof(uint64_t)];
	uint64_t stamp = 0;
	if (!type || type->size > sizeof(copy) || !gpu->in_first_namespace)
		return false;
	page_copy(copy, section, type->size);
	page_copy(&stamp, section, sizeof(stamp));
	if (stamp && stamp == copy[0] && stamp != UINT64_MAX)
		use_history_add(&poll->history, abi_view(map->abi, type, copy), now);
	return poll->history.last_added && now - poll->history.last_added < PAGE_STALE_AFTER * 2;
}

static bool needs_ring(const struct user_poll *poll, const struct polled_gpu *gpu, bool has_page,
		       int64_t now)
{
	/* The ring is always read once, since the page would take ten seconds to give as much. */
	if (!poll->last_ring)
		return true;
	if (has_page || now - poll->last_ring < poll->ring_pause)
		return false;
	bool has_newcomer = poll->last_ring < poll->last_arrival + USE_HISTORY_SPAN;
	if (has_newcomer || !use_ring_locks_all_gpus(gpu->source->device.rm.abi))
		return poll->last_ring < poll->last_arrival ||
		       now - poll->last_ring >= NEWCOMER_PACE;
	return has_turn(gpu, LOCK_USE_SHARES, poll->last_ring, now);
}

static void add_shares(struct user_poll *poll, const struct polled_gpu *gpu,
		       struct gpu_users *users, int64_t now)
{
	int64_t load = 0;
	bool has_page = take_page_samples(poll, gpu, now);
	if (!users->count || users->has_mig)
		return;
	/* A lone process has all of the load, unless our PID namespace may hide others. */
	if (users->count == 1 && gpu->in_first_namespace &&
	    gpu_slot_peek(gpu->slot, RMT_GPU_UTILIZATION_PERCENT, &load)) {
		users->items[0].utilization_gap = RMT_GAP_NONE;
		users->items[0].utilization_percent = MIN(load, 100);
		return;
	}
	if (needs_ring(poll, gpu, has_page, now)) {
		poll->last_ring = now;
		poll->ring_gap = use_history_read(&poll->history, &gpu->source->device,
						  gpu->in_first_namespace, now);
		poll->ring_pause = pause_after_gap(poll->ring_gap, poll->ring_pause);
		/* If it were kept, the ring's buffer would be a sixth of this worker's memory. */
		malloc_trim(0);
	}
	users_share_out(users, &poll->history, has_page ? RMT_GAP_NONE : poll->ring_gap);
}

bool user_poll_run(struct user_poll *poll, const struct polled_gpu *gpu, struct user_lists *lists)
{
	const struct user_list *latest = &lists->lists[lists->sequence % 2];
	struct user_list *spare = &lists->lists[(lists->sequence + 1) % 2];
	struct gpu_users *users = &spare->users;
	int64_t now = clock_now();
	if (poll->last_look && now - poll->last_look < LOOK_PACE)
		return false;
	/* The mark comes first, so that a change during the listing shows the next time. */
	uint64_t mark = take_heap_mark(gpu);
	enum rmt_status status = RMT_OK;
	bool is_first = !poll->last_look;
	bool has_changed = false;
	poll->last_look = now;
	poll->reader.skips_kinds = true;
	if (needs_listing(poll, gpu, mark, now)) {
		poll->last_listing = poll->last_check = now;
		poll->heap_mark = mark;
		status = users_read(&gpu->source->device, &poll->reader, users, NULL);
		poll->listing_pause = pause_after_gap(gap_of_status(status), poll->listing_pause);
		has_changed =
			!status && !(latest->time && have_the_same_pids(users, &latest->users));
	} else if (latest->time) {
		users_copy(users, &latest->users);
	} else {
		return false;
	}
	if (has_changed && !is_first)
		poll->last_arrival = now;
	if (!status)
		add_shares(poll, gpu, users, now);
	spare->time = status ? 0 : clock_now();
	lists->sequence++;
	return has_changed;
}

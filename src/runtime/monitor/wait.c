// SPDX-License-Identifier: MIT
/* The monitor's schedule: the wait for the first reading, and the ticks after it. */
#include "lib/base/util.h"
#include "runtime/monitor/monitor.h"
#include "runtime/worker/wakeup.h"

#define ANSWER_CHECK (50 * MILLISECOND)
/* As a time to wait for: until the first reading is complete or overdue. */
#define FIRST_READING 0

enum {
	LONGEST_WAITS = 3 /* how many calls in a row may each come back just in time */
};

static bool wait_until(struct monitor *monitor, int64_t time, bool (*is_urgent)(void))
{
	struct reading_store *store = monitor->store;
	/* The front end may have waited for other workers since the last time. */
	wakeup_use(&store->eventcount);
	for (;;) {
		uint32_t count = eventcount_read(&store->eventcount);
		if (wakeup_was_interrupted() || (is_urgent && is_urgent()))
			return false;
		int64_t next_retry = monitor_poll(monitor);
		int64_t now = clock_now();
		int64_t until =
			time == FIRST_READING ? reading_store_unsettled_until(store, now) : time;
		if (until <= now)
			return true;
		wakeup_wait(&store->eventcount, count, MIN(until, next_retry));
	}
}

static bool is_stuck(const struct reading_store *store, const struct gpu_slot *slot, int64_t now)
{
	for (enum source_id source = 0; source < SOURCE_COUNT; source++)
		if (source_slot_response(store, slot, source, now) == RESPONSE_STUCK)
			return true;
	return false;
}

/*
 * A single verdict must not take a slow GPU for hung. So this goes on past the deadline while calls
 * keep coming back, and ends soon after one has turned out stuck.
 */
static bool wait_for_answers(struct monitor *monitor)
{
	const struct reading_store *store = monitor->store;
	int64_t stuck = store->deadlines.stuck;
	int64_t until = clock_now() + LONGEST_WAITS * stuck;
	for (int64_t next = FIRST_READING; wait_until(monitor, next, NULL);) {
		int64_t now = clock_now();
		bool awaits_any = false;
		for (size_t i = 0; i < store->slot_count; i++) {
			/* Other calls that are stuck began at about the same time. */
			if (is_stuck(store, &store->slots[i], now))
				until = MIN(until, now + MAX(stuck / 8, SECOND));
			else
				awaits_any |= gpu_slot_is_unsettled(store, &store->slots[i], now);
		}
		if (!awaits_any || now >= until)
			return true;
		next = now + ANSWER_CHECK;
	}
	return false;
}

bool monitor_wait(struct monitor *monitor, bool (*is_urgent)(void))
{
	const struct reading_store *store = monitor->store;
	if (store->settings.keeps_first_values)
		return wait_for_answers(monitor);
	if (!store->first_tick) {
		if (!wait_until(monitor, FIRST_READING, is_urgent))
			return false;
		if (!store->settings.is_single)
			monitor_set_interval(monitor, store->settings.interval);
		return true;
	}
	if (!monitor->next_tick)
		monitor->next_tick = reading_store_next_turn(store, clock_now(), 0);
	if (!wait_until(monitor, monitor->next_tick, is_urgent))
		return false;
	bool was_stopped = clock_now() - monitor->next_tick >= RESUME_GRACE;
	monitor->next_tick = 0;
	return !was_stopped || wait_until(monitor, clock_now() + RESUME_GRACE, NULL);
}

void monitor_set_interval(struct monitor *monitor, int64_t interval)
{
	struct reading_store *store = monitor->store;
	if (store->first_tick && store->settings.interval == interval)
		return;
	store->settings.interval = interval;
	reading_store_start_ticking(store, clock_now());
	monitor->next_tick = 0;
}

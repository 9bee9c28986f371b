// SPDX-License-Identifier: MIT
#include "programs/serve/watchdog.h"

#include "lib/base/util.h"
#include "programs/serve/snapshot.h"

#define HEARTBEAT_PERIOD SECOND
#define HALTED INT64_MIN

/* Returns whether a signal has stopped the worker, or it has died and is yet to be replaced. */
static bool is_halted(const struct monitor *monitor, size_t position)
{
	const struct worker *worker = &monitor->workers[position];
	return worker->pid ? worker_is_stopped(worker) : monitor->retries[position].pause != 0;
}

static bool is_silent(struct watched_source *watched, const struct source_slot *source,
		      bool is_excused, const struct deadlines *deadlines, int64_t now)
{
	uint32_t heartbeats = source->heartbeats;
	/* A call has its own deadline, at which the GPU is hung. */
	bool is_in_call = stopwatch_due(&source->stopwatch, deadlines) != NEVER;
	bool is_waiting = is_in_call && watched->due != HALTED;
	if (!watched->due || heartbeats != watched->heartbeats || is_excused || is_waiting)
		watched->due = now + HEARTBEAT_PERIOD + deadlines->answer;
	watched->heartbeats = heartbeats;
	return now > watched->due;
}

/* Marks a source as stalled until a heartbeat shows that its worker, or a new one, runs. */
static void halt(struct watched_source *watched, const struct source_slot *source)
{
	*watched = (struct watched_source){ source->heartbeats, HALTED };
}

void watchdog_update(struct watchdog *watchdog, const struct monitor *monitor, int64_t now)
{
	const struct reading_store *store = monitor->store;
	/* NVML's worker counts only where it is the sole source; beside RM it adds few fields. */
	bool needs_nvml = !reading_store_uses_rm(store);
	bool is_nvml_halted = needs_nvml && is_halted(monitor, NVML_WORKER);
	watchdog->stalled = 0;
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		const struct source_slot *rm = &slot->sources[SOURCE_CONTROL];
		const struct source_slot *nvml = &slot->sources[SOURCE_NVML];
		bool is_open = slot->state == RMT_STATE_OK && !slot->resting;
		if (is_halted(monitor, i))
			halt(&watchdog->rm[i], rm);
		if (is_nvml_halted)
			halt(&watchdog->nvml[i], nvml);
		bool is_stalled =
			is_silent(&watchdog->rm[i], rm, slot->is_unbound, &store->deadlines, now);
		is_stalled |= is_silent(&watchdog->nvml[i], nvml, !needs_nvml || !is_open,
					&store->deadlines, now);
		/* A GPU that was down before its sampler stalled stays down. */
		if (is_stalled && !state_is_down(slot->state))
			watchdog->stalled |= BIT(i);
	}
}

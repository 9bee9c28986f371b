// SPDX-License-Identifier: MIT
#include "programs/serve/watchdog.h"

#include "lib/base/util.h"
#include "programs/serve/snapshot.h"

#define HEARTBEAT_PERIOD SECOND
#define HALTED INT64_MIN

/* Whether it was stopped, or has died and is yet to be replaced. */
static bool is_halted(const struct crew *crew, size_t position)
{
	const struct worker *worker = &crew->workers[position];
	return worker->pid ? worker_is_stopped(worker) : crew->retries[position].pause != 0;
}

static bool is_silent(struct watched_lane *watched, const struct lane *lane, bool is_excused,
		      const struct deadlines *deadlines, int64_t now)
{
	uint32_t heartbeats = lane->heartbeats;
	/* A call has its own deadline, at which the GPU is hung. */
	bool is_in_call = stopwatch_due(&lane->stopwatch, deadlines) != NEVER;
	bool is_waiting = is_in_call && watched->due != HALTED;
	if (!watched->due || heartbeats != watched->heartbeats || is_excused || is_waiting)
		watched->due = now + HEARTBEAT_PERIOD + deadlines->answer;
	watched->heartbeats = heartbeats;
	return now > watched->due;
}

/* It stays stalled until a heartbeat shows that the worker, or the next one, is at work. */
static void halt(struct watched_lane *watched, const struct lane *lane)
{
	*watched = (struct watched_lane){ lane->heartbeats, HALTED };
}

void watchdog_update(struct watchdog *watchdog, const struct crew *crew, int64_t now)
{
	const struct board *board = crew->board;
	/* Beside RM, NVML only adds a few fields. */
	bool needs_nvml = !board_uses_rm(board);
	bool is_nvml_halted = needs_nvml && is_halted(crew, NVML_WORKER);
	watchdog->stalled = 0;
	for (size_t i = 0; i < board->station_count; i++) {
		const struct station *station = &board->stations[i];
		const struct lane *rm = &station->lanes[LANE_CONTROL];
		const struct lane *nvml = &station->lanes[LANE_NVML];
		bool is_open = station->state == RMT_STATE_OK && !station->resting;
		if (is_halted(crew, i))
			halt(&watchdog->rm[i], rm);
		if (is_nvml_halted)
			halt(&watchdog->nvml[i], nvml);
		bool is_stalled = is_silent(&watchdog->rm[i], rm, station->is_unbound,
					    &board->deadlines, now);
		is_stalled |= is_silent(&watchdog->nvml[i], nvml, !needs_nvml || !is_open,
					&board->deadlines, now);
		/* What a sampler found wrong before it stalled is still so. */
		if (is_stalled && !state_is_down(station->state))
			watchdog->stalled |= BIT(i);
	}
}

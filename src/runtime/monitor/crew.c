// SPDX-License-Identifier: MIT
#include "runtime/monitor/crew.h"

#include <string.h>

#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

#define ANSWER_CHECK (50 * MILLISECOND)

enum {
	LONGEST_WAITS = 3 /* how many calls in a row may each come back just in time */
};

struct post {
	struct board *board;
	struct station *station;
	struct rm_chore chore;
};

enum rmt_status crew_create(struct crew *crew, struct rmt_error *err)
{
	*crew = (struct crew){ .board = shared_allocate(sizeof(*crew->board)) };
	return crew->board ? RMT_OK : fail(err, RMT_ERR_FAILED, "out of memory");
}

static void feed_from_rm(void *context)
{
	const struct post *post = context;
	rm_feed_run(post->board, post->station, post->chore);
}

static void feed_from_nvml(void *board)
{
	nvml_feed_run(board, NULL);
}

static enum rmt_status start_worker(struct crew *crew, size_t position, struct rmt_error *err)
{
	struct board *board = crew->board;
	if (position == NVML_WORKER)
		return worker_start(&crew->workers[position], "NVML", feed_from_nvml, board, err);
	struct post post = { board, &board->stations[position], crew->chore };
	char title[GPU_TITLE_SIZE];
	return worker_start(&crew->workers[position], gpu_title(&post.station->gpu, title),
			    feed_from_rm, &post, err);
}

enum rmt_status crew_start(struct crew *crew, struct rmt_error *err)
{
	struct board *board = crew->board;
	wakeup_use(&board->bell);
	for (size_t i = 0; i < board->station_count; i++) {
		struct station *station = &board->stations[i];
		if (station->gpu.is_unreachable)
			station_abandon(board, station, LANE_CONTROL, station->gpu.state, NULL);
		else if (start_worker(crew, i, err))
			return RMT_ERR_FAILED;
	}
	return RMT_OK;
}

static void abandon_lanes(struct crew *crew, size_t position, const struct rmt_error *cause)
{
	struct board *board = crew->board;
	retries_postpone(&crew->retries[position], clock_now());
	if (position != NVML_WORKER) {
		station_abandon(board, &board->stations[position], LANE_CONTROL, RMT_STATE_OK,
				cause);
		return;
	}
	struct rmt_error why;
	error_set(&why, cause->status, "NVML failed: %s", cause->message);
	for (size_t i = 0; i < board->station_count; i++)
		station_abandon(board, &board->stations[i], LANE_NVML, RMT_STATE_OK, &why);
}

static bool is_needed(const struct board *board, size_t position)
{
	if (position == NVML_WORKER)
		return nvml_feed_is_needed(board);
	return position < board->station_count && !board->stations[position].gpu.is_unreachable;
}

/* Takes over the lanes of a worker that died, and starts one where needed. Returns when to look
 * again. */
static int64_t tend(struct crew *crew, size_t position)
{
	struct worker *worker = &crew->workers[position];
	struct rmt_error cause;
	if (worker_has_ended(worker)) {
		worker_explain_end(worker, &cause);
		workers_finish(worker, 1);
		wakeup_use(&crew->board->bell);
		if (position != NVML_WORKER || !crew->board->nvml_dismissed_until)
			abandon_lanes(crew, position, &cause);
	}
	if (worker->pid || !is_needed(crew->board, position))
		return NEVER;
	if (clock_now() >= crew->retries[position].next && start_worker(crew, position, &cause))
		abandon_lanes(crew, position, &cause);
	return worker->pid ? NEVER : crew->retries[position].next;
}

static bool wait_for(struct crew *crew, int64_t time)
{
	struct board *board = crew->board;
	for (;;) {
		uint32_t rings = bell_count(&board->bell);
		if (wakeup_was_interrupted())
			return false;
		int64_t next_look = NEVER;
		for (size_t i = 0; i < COUNT(crew->workers); i++) {
			int64_t look = tend(crew, i);
			next_look = MIN(next_look, look);
		}
		int64_t now = clock_now();
		int64_t until = time ? time : board_unsettled_until(board, now);
		if (until <= now)
			return true;
		wakeup_wait(&board->bell, rings, MIN(until, next_look));
	}
}

bool crew_await_first_reading(struct crew *crew)
{
	return wait_for(crew, 0);
}

bool crew_sleep_until(struct crew *crew, int64_t time)
{
	return wait_for(crew, time);
}

static bool is_stuck(const struct board *board, const struct station *station, int64_t now)
{
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++)
		if (lane_response(board, station, lane, now) == RESPONSE_STUCK)
			return true;
	return false;
}

void crew_await_answers(struct crew *crew)
{
	const struct board *board = crew->board;
	int64_t stuck = board->deadlines.stuck;
	int64_t until = clock_now() + LONGEST_WAITS * stuck;
	for (bool goes_on = wait_for(crew, 0); goes_on;) {
		int64_t now = clock_now();
		bool awaits_any = false;
		for (size_t i = 0; i < board->station_count; i++) {
			/* Other calls that are stuck began at about the same time. */
			if (is_stuck(board, &board->stations[i], now))
				until = MIN(until, now + MAX(stuck / 8, SECOND));
			else
				awaits_any |= station_is_unsettled(board, &board->stations[i], now);
		}
		goes_on = awaits_any && now < until && wait_for(crew, now + ANSWER_CHECK);
	}
}

void crew_view(struct crew *crew, size_t station, int64_t now, struct view *view)
{
	const struct board *board = crew->board;
	station_view(board, &board->stations[station], now, view);
	if (lane_is_late(board, &board->stations[station], LANE_CONTROL, now))
		worker_explain_silence(&crew->workers[station], &view->error);
	if (!lane_is_late(board, &board->stations[station], LANE_NVML, now))
		return;
	bool is_the_gpus_error = strcmp(view->error.message, view->nvml_error.message) == 0;
	worker_explain_silence(&crew->workers[NVML_WORKER], &view->nvml_error);
	if (is_the_gpus_error)
		view->error = view->nvml_error;
}

void crew_free(struct crew *crew)
{
	struct board *board = crew->board;
	if (!board)
		return;
	int64_t now = clock_now();
	for (size_t i = 0; i < board->station_count; i++) {
		const struct station *station = &board->stations[i];
		crew->workers[i].is_stuck = lane_is_late(board, station, LANE_CONTROL, now);
		crew->workers[NVML_WORKER].is_stuck |= lane_is_late(board, station, LANE_NVML, now);
	}
	board_stop(board);
	workers_finish(crew->workers, COUNT(crew->workers));
	shared_free(board, sizeof(*board));
	crew->board = NULL;
}

// SPDX-License-Identifier: MIT
/* The readers' side of a board: what the lanes amount to at one moment. */
#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/board.h"
#include "lib/telemetry/page.h"

bool lane_is_late(const struct board *board, const struct station *station, enum lane_id lane,
		  int64_t now)
{
	return now > stopwatch_due(&station->lanes[lane].stopwatch, &board->deadlines);
}

static enum response response_after(const struct deadlines *deadlines, int64_t silence)
{
	if (silence <= deadlines->answer)
		return RESPONSE_PROMPT;
	return silence < deadlines->stuck ? RESPONSE_SLOW : RESPONSE_STUCK;
}

enum response lane_response(const struct board *board, const struct station *station,
			    enum lane_id lane, int64_t now)
{
	const struct stopwatch *watch = &station->lanes[lane].stopwatch;
	int64_t began = station->lanes[lane].oldest_call;
	bool is_starting = watch->starting;
	if (!lane_is_late(board, station, lane, now))
		return began ? response_after(&board->deadlines, now - began) : RESPONSE_PROMPT;
	if (is_starting)
		return RESPONSE_STUCK;
	began = began ? began : stopwatch_began(watch, &board->deadlines);
	enum response response = response_after(&board->deadlines, now - MIN(began, now));
	return MAX(response, RESPONSE_SLOW);
}

/* The source whose silence is the GPU's. */
static enum lane_id main_lane(const struct board *board, const struct station *station)
{
	if (!station->has_driver)
		return LANE_CALLER;
	return board_uses_rm(board) ? LANE_CONTROL : LANE_NVML;
}

enum rmt_state station_state(const struct board *board, const struct station *station, int64_t now)
{
	uint32_t state = station->state;
	if (state != RMT_STATE_OK && state != STATE_PENDING)
		return state;
	/*
	 * While its firmware writes the page, it may be another GPU that holds RM's lock. While
	 * other calls come back, only one is slow.
	 */
	enum lane_id lane = main_lane(board, station);
	int64_t seen = MAX(station->firmware_seen, station->lanes[lane].overtaken);
	bool lives = seen && now - seen <= PAGE_STALE_AFTER;
	if (!lives && (lane_is_late(board, station, LANE_CONTROL, now) ||
		       lane_is_late(board, station, lane, now)))
		return RMT_STATE_HUNG;
	if (lane == LANE_CONTROL)
		return RMT_STATE_OK;
	struct rmt_reading reading;
	lane_take(station, lane, &reading);
	return reading.state;
}

static int64_t lifetime(const struct board *board, enum lane_id lane, enum rmt_field field)
{
	if (board->settings.keeps_first_values)
		return NEVER;
	int64_t grace = 2 * board->settings.interval + 500 * MILLISECOND;
	if (board->settings.read_on_ticks)
		grace = MIN(grace, 2 * SECOND);
	if (lane == LANE_PAGE)
		return PAGE_STALE_AFTER + 2 * PAGE_LOOK_PERIOD;
	return 2 * board_pace(board, lane, field) + grace;
}

static void take_current(const struct board *board, const struct station *station,
			 enum lane_id lane, int64_t now, struct rmt_reading *part)
{
	bool is_late = lane_is_late(board, station, lane, now);
	field_set covers = station->lanes[lane].covers;
	lane_take(station, lane, part);
	for (enum rmt_field field = 0; field < RMT_FIELD_COUNT; field++) {
		bool has_expired = !part->gap[field] &&
				   now - part->measured_ns[field] > lifetime(board, lane, field);
		if (!(covers & field_bit(field)))
			part->gap[field] = RMT_GAP_NO_SOURCE;
		else if (is_late && (has_expired || part->gap[field] == GAP_PENDING))
			part->gap[field] = RMT_GAP_TIMEOUT;
		else if (has_expired)
			part->gap[field] = RMT_GAP_STALE;
	}
}

static void swap_field(struct rmt_reading *a, struct rmt_reading *b, enum rmt_field field)
{
	uint8_t gap = a->gap[field];
	uint8_t origin = a->origin[field];
	int64_t value = a->value[field];
	int64_t measured = a->measured_ns[field];
	reading_put(a, field, b->value[field], b->origin[field], b->measured_ns[field]);
	a->gap[field] = b->gap[field];
	reading_put(b, field, value, origin, measured);
	b->gap[field] = gap;
}

/* Returns the fields that may yet change. */
static field_set merge_lanes(const struct board *board, const struct station *station, int64_t now,
			     struct rmt_reading *reading)
{
	struct rmt_reading parts[LANE_COUNT];
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++)
		take_current(board, station, lane, now, &parts[lane]);
	FOR_EACH_FIELD(field, station->nvml_first)
		swap_field(&parts[LANE_CONTROL], &parts[LANE_NVML], field);
	FOR_EACH_FIELD(field, station_doubts(station))
		swap_field(&parts[LANE_PAGE], &parts[LANE_NVML], field);

	field_set unsettled = readings_merge(parts, LANE_COUNT, board->settings.fields, reading);
	if (station->hurries)
		unsettled &= ~reading_fields_with(reading, RMT_GAP_NONE) | station->nvml_first;
	reading->state = station_state(board, station, now);
	if (reading->state == RMT_STATE_OK)
		return unsettled;
	reading_set_gaps(reading, board->settings.fields, gap_of_state(reading->state));
	reading->time_ns = 0;
	return 0;
}

void station_read(const struct board *board, const struct station *station, int64_t now,
		  struct rmt_reading *reading)
{
	merge_lanes(board, station, now, reading);
}

/* Returns whether a label may yet change. */
static bool merge_labels(const struct board *board, const struct station *station, int64_t now,
			 const struct note *rm, const struct note *nvml, struct view *view)
{
	enum rmt_state state = view->reading.state;
	unsigned from_nvml = state == RMT_STATE_OK ? station_nvml_labels(board, station) : 0;
	bool unsettled = false;
	view->labels = rm->labels;
	FOR_EACH_BIT(label, board->settings.labels) {
		uint8_t *gap = &view->labels.gap[label];
		enum lane_id lane = from_nvml & BIT(label) ? LANE_NVML : LANE_CONTROL;
		if (lane == LANE_NVML && !nvml->labels.gap[label])
			labels_set(&view->labels, label, nvml->labels.text[label], RMT_FROM_NVML);
		else if (lane == LANE_NVML && nvml->labels.gap[label] != RMT_GAP_NO_SOURCE)
			*gap = nvml->labels.gap[label];
		if (*gap == GAP_PENDING) {
			unsettled |= !lane_is_late(board, station, lane, now);
			*gap = RMT_GAP_TIMEOUT;
		}
		if (*gap && state != RMT_STATE_OK)
			*gap = gap_of_state(state);
	}
	labels_add_identity(&view->labels, &rm->gpu);
	return unsettled;
}

static enum response gpu_response(const struct board *board, const struct station *station,
				  int64_t now)
{
	const struct deadlines *deadlines = &board->deadlines;
	const struct gpu *gpu = &station->gpu;
	if (gpu->is_unreachable && gpu->state == RMT_STATE_HUNG) {
		/* The call that made it so began at least one deadline before this board did. */
		int64_t silence = now - deadlines->first_due + 2 * deadlines->answer;
		return gpu->is_only_slow || silence < deadlines->stuck ? RESPONSE_SLOW
								       : RESPONSE_STUCK;
	}
	struct rmt_reading reading;
	lane_take(station, main_lane(board, station), &reading);
	/* The driver itself has given up on a call. */
	if (station->state == RMT_STATE_HUNG || reading.state == RMT_STATE_HUNG)
		return RESPONSE_STUCK;
	enum response worst = RESPONSE_PROMPT;
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++) {
		/* Outside its reads, NVML may be waiting for any GPU. */
		if (lane == LANE_NVML && !station->lanes[lane].oldest_call &&
		    main_lane(board, station) != LANE_NVML)
			continue;
		enum response response = lane_response(board, station, lane, now);
		worst = MAX(worst, response);
	}
	return worst;
}

static void describe_silence(const struct board *board, const struct station *station,
			     enum lane_id lane, struct rmt_error *err)
{
	stopwatch_explain(&station->lanes[lane].stopwatch, &board->deadlines,
			  lane == LANE_NVML ? "NVML" : "it", err);
}

static bool fill_view(const struct board *board, const struct station *station, int64_t now,
		      struct view *view)
{
	struct note rm;
	struct note nvml;
	/* A source publishes its note first, so the notes are at least as new as the state. */
	bool unsettled = station->state == STATE_PENDING;
	unsettled |= merge_lanes(board, station, now, &view->reading) != 0;
	unsettled &= view->reading.state == RMT_STATE_OK;
	note_take(station, LANE_CONTROL, &rm);
	note_take(station, LANE_NVML, &nvml);
	unsettled |= merge_labels(board, station, now, &rm, &nvml, view);
	view->gpu = rm.gpu;
	view->gpu.state = view->reading.state;
	view->error = rm.error;
	memcpy(view->driver_version, rm.driver_version, sizeof(view->driver_version));
	if (!cell_take(&station->page_error, &view->page_error))
		view->page_error = (struct rmt_error){ 0 };
	view->nvml_error = nvml.error;
	view->response = gpu_response(board, station, now);
	view->nvml_response = lane_response(board, station, LANE_NVML, now);
	station_add_symptoms(station, view);
	view->is_registering = station_is_registering(board, station, &view->reading);
	unsettled |=
		view->rises.are_watched || (view->is_registering && board->settings.error_watch);

	if (lane_is_late(board, station, LANE_NVML, now))
		describe_silence(board, station, LANE_NVML, &view->nvml_error);
	if (!view->error.status && lane_is_late(board, station, LANE_CONTROL, now))
		describe_silence(board, station, LANE_CONTROL, &view->error);
	if (!view->error.status && main_lane(board, station) == LANE_NVML &&
	    view->reading.state != RMT_STATE_ASLEEP)
		view->error = view->nvml_error;
	return unsettled;
}

void station_view(const struct board *board, const struct station *station, int64_t now,
		  struct view *view)
{
	fill_view(board, station, now, view);
}

bool station_is_unsettled(const struct board *board, const struct station *station, int64_t now)
{
	struct view view;
	return fill_view(board, station, now, &view);
}

int64_t board_unsettled_until(const struct board *board, int64_t now)
{
	int64_t until = 0;
	int64_t next_due = NEVER;
	for (size_t i = 0; i < board->station_count; i++) {
		const struct station *station = &board->stations[i];
		if (!station_is_unsettled(board, station, now))
			continue;
		for (enum lane_id lane = 0; lane < LANE_COUNT; lane++) {
			const struct stopwatch *watch = &station->lanes[lane].stopwatch;
			int64_t due = stopwatch_due(watch, &board->deadlines);
			until = MAX(until, stopwatch_first_due(watch, &board->deadlines));
			if (due >= now)
				next_due = MIN(next_due, due);
		}
	}
	/* Look again when a lane turns late, since that rings no bell. */
	return until >= now ? MIN(until, next_due) + 1 : 0;
}

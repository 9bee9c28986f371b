// SPDX-License-Identifier: MIT
/* Setting a board up, and the sources' side of it. */
#include "lib/telemetry/board.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/nvml_source.h"
#include "lib/telemetry/rm_source.h"
#include "lib/telemetry/statuses.h"

#define LOCK_SLOT (625 * MILLISECOND)

enum lock_use board_lock_use(const struct board *board, enum lane_id lane, enum rmt_field field)
{
	field_set bit = field_bit(field);
	if (lane != LANE_CONTROL && lane != LANE_NVML)
		return LOCK_USE_NONE;
	if (bit & NVLINK_FIELDS)
		return LOCK_USE_NVLINK;
	if (field == RMT_RECOVERY_ACTION)
		return LOCK_USE_RECOVERY;
	return bit & FIELD(MIG_INSTANCES) & board->locks_all_gpus ? LOCK_USE_SHARES : LOCK_USE_NONE;
}

int64_t board_lock_period(const struct board *board)
{
	return (int64_t)board->station_count * LOCK_USE_COUNT * LOCK_SLOT;
}

int64_t board_lock_turn(const struct board *board, const struct station *station, enum lock_use use,
			int64_t after)
{
	int64_t period = board_lock_period(board);
	int64_t slot = (station - board->stations) * LOCK_USE_COUNT + use;
	int64_t first = board->first_tick + (slot + 1) * LOCK_SLOT;
	if (!board->first_tick)
		return after + period;
	return after < first ? first : first + ((after - first) / period + 1) * period;
}

int64_t board_pace(const struct board *board, enum lane_id lane, enum rmt_field field)
{
	field_set unhurried = board->settings.unhurried;
	if (board_lock_use(board, lane, field) != LOCK_USE_NONE)
		return board_lock_period(board);
	if (lane == LANE_CONTROL)
		unhurried |= board->locks_all_gpus;
	return unhurried & field_bit(field) ? MAX(field_pace(field), PACE_SLOW) : field_pace(field);
}

bool board_uses_rm(const struct board *board)
{
	enum rmt_sources sources = board->settings.sources;
	return board->inventory.has_rm &&
	       (sources == RMT_SOURCES_AUTO || sources == RMT_SOURCES_RM);
}

bool board_uses_nvml(const struct board *board)
{
	enum rmt_sources sources = board->settings.sources;
	return sources == RMT_SOURCES_AUTO || sources == RMT_SOURCES_NVML;
}

struct station *board_add(struct board *board, const struct gpu *gpu, bool has_driver)
{
	if (board->station_count == COUNT(board->stations))
		return NULL;
	struct station *station = &board->stations[board->station_count++];
	station->gpu = *gpu;
	station->has_driver = has_driver;
	station->state = has_driver ? STATE_PENDING : RMT_STATE_OK;
	station->wanted = board->settings.fields;
	/* No real GPU has confirmed the unit of RM's PCIe counters yet. */
	station->nvml_first = THROUGHPUT_FIELDS | board->settings.nvml_first;
	const struct abi *abi = rm_abi_for(board->inventory.driver_version);
	board->locks_all_gpus = abi ? controls_locking_all_gpus(abi) : 0;
	/*
	 * Where there is no page, a monitor leaves the load to NVML, which has a cheaper way. The
	 * heap goes with it, so that only one thread wakes for each tick.
	 */
	struct page_map map;
	bool has_page = abi && page_map_assume(abi, &map);
	if (board->settings.saves_wakeups)
		station->nvml_first |= UTILIZATION_FIELDS | (has_page ? 0 : HEAP_FIELDS);
	/* That is how we learn that it is idle, and should be let go. */
	if (gpu->can_suspend && !board->settings.wake)
		station->wanted |= FIELD(GPU_UTILIZATION_PERCENT);

	field_set reachable = has_driver && gpu->index >= 0 ? station->wanted : 0;
	if (board_uses_rm(board)) {
		station->lanes[LANE_PAGE].covers = reachable & PAGE_FIELDS;
		station->lanes[LANE_CONTROL].covers =
			reachable & (CONTROL_FIELDS | THROUGHPUT_FIELDS);
	}
	field_set of_the_host = board_uses_rm(board) ? 0 : PORT_FIELDS;
	if (board_uses_nvml(board))
		station->lanes[LANE_NVML].covers = reachable & (NVML_FIELDS | of_the_host);
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++)
		if (lane != LANE_CONTROL || !has_driver)
			stopwatch_stop(&station->lanes[lane].stopwatch);
	return station;
}

void board_start_ticking(struct board *board, int64_t first_tick)
{
	board->first_tick = first_tick;
	bell_ring(&board->bell);
}

void board_stop(struct board *board)
{
	board->stopped = true;
	bell_ring(&board->bell);
}

void lane_take(const struct station *station, enum lane_id lane, struct rmt_reading *reading)
{
	field_set covers = station->lanes[lane].covers;
	if (!cell_take(&station->lanes[lane].latest, reading)) {
		reading_clear(reading, RMT_GAP_NO_SOURCE);
		reading_set_gaps(reading, covers, GAP_PENDING);
	}
}

void lane_publish(struct board *board, struct station *station, enum lane_id lane,
		  const struct rmt_reading *reading)
{
	struct rmt_reading before;
	lane_take(station, lane, &before);
	cell_publish(&station->lanes[lane].latest, reading);
	if (before.state != reading->state ||
	    memcmp(before.gap, reading->gap, sizeof(before.gap)) != 0)
		bell_ring(&board->bell);
}

void lane_clear(struct board *board, struct station *station, enum lane_id lane, enum rmt_gap gap)
{
	struct rmt_reading reading;
	lane_take(station, lane, &reading);
	uint32_t read_errors = reading.read_errors;
	reading_clear(&reading, RMT_GAP_NO_SOURCE);
	reading_set_gaps(&reading, station->lanes[lane].covers, gap);
	reading.read_errors = read_errors;
	lane_publish(board, station, lane, &reading);
}

void lane_enter(struct board *board, struct station *station, enum lane_id lane)
{
	if (board->first_tick)
		stopwatch_run(&station->lanes[lane].stopwatch, &board->deadlines);
	else
		stopwatch_run_first(&station->lanes[lane].stopwatch, &board->deadlines);
}

field_set station_doubts(const struct station *station)
{
	return station->doubts_reasons ? FIELD(CLOCKS_EVENT_REASONS) : 0;
}

static field_set left_open_by(const struct station *station, enum lane_id lane)
{
	struct rmt_reading reading;
	field_set open = ALL_FIELDS;
	if (!station->lanes[lane].covers)
		return open;
	bool hurries = lane == LANE_PAGE && station->hurries;
	lane_take(station, lane, &reading);
	FOR_EACH_FIELD(field, station->lanes[lane].covers) {
		enum rmt_gap gap = reading.gap[field];
		if (!gap_allows_fallback(field, gap) && !(hurries && gap == GAP_PENDING))
			open &= ~field_bit(field);
	}
	return open;
}

field_set lane_needs(const struct station *station, enum lane_id lane)
{
	field_set needs = station->lanes[lane].covers;
	const field_set nvml_first[LANE_COUNT] = {
		[LANE_PAGE] = station_doubts(station), [LANE_CONTROL] = station->nvml_first
	};
	for (enum lane_id above = 0; above < lane && needs; above++)
		needs &= left_open_by(station, above) | nvml_first[above];
	/* RM's controls fill in for these while NVML is slow to start, or stuck. */
	if (lane == LANE_CONTROL && (needs & station->nvml_first)) {
		struct rmt_reading nvml;
		lane_take(station, LANE_NVML, &nvml);
		bool is_current = clock_now() < station->lanes[LANE_NVML].stopwatch.due;
		if (is_current)
			needs &= ~(station->nvml_first & reading_fields_with(&nvml, RMT_GAP_NONE));
	}
	return needs;
}

unsigned station_nvml_labels(const struct board *board, const struct station *station)
{
	if (!board_uses_nvml(board) || !station->has_driver || station->gpu.index < 0)
		return 0;
	struct note note;
	unsigned labels = 0;
	note_take(station, LANE_CONTROL, &note);
	FOR_EACH_BIT(label, board->settings.labels) {
		enum rmt_gap gap = note.labels.gap[label];
		if (gap == RMT_GAP_NO_SOURCE || gap == RMT_GAP_READ_ERROR)
			labels |= BIT(label);
	}
	return labels;
}

void note_take(const struct station *station, enum lane_id lane, struct note *note)
{
	if (cell_take(lane == LANE_NVML ? &station->nvml_note : &station->rm_note, note))
		return;
	*note = (struct note){ .gpu = station->gpu };
	labels_clear(&note->labels, station->has_driver ? GAP_PENDING : RMT_GAP_NO_SOURCE);
}

void note_publish(struct board *board, struct station *station, enum lane_id lane,
		  const struct note *note)
{
	cell_publish(lane == LANE_NVML ? &station->nvml_note : &station->rm_note, note);
	bell_ring(&board->bell);
}

void station_set_state(struct board *board, struct station *station, enum rmt_state state)
{
	if (atomic_exchange(&station->state, state) != state)
		bell_ring(&board->bell);
}

void station_abandon(struct board *board, struct station *station, enum lane_id lane,
		     enum rmt_state state, const struct rmt_error *why)
{
	struct note note;
	note_take(station, lane, &note);
	labels_replace_gaps(&note.labels, GAP_PENDING, RMT_GAP_READ_ERROR);
	if (why)
		note.error = *why;
	stopwatch_stop(&station->lanes[lane].stopwatch);
	station->lanes[lane].oldest_call = 0;
	note_publish(board, station, lane, &note);
	lane_clear(board, station, lane, RMT_GAP_READ_ERROR);
	if (lane == LANE_CONTROL) {
		stopwatch_stop(&station->lanes[LANE_PAGE].stopwatch);
		lane_clear(board, station, LANE_PAGE, RMT_GAP_READ_ERROR);
		station_set_state(board, station, state);
	}
}

bool station_is_registering(const struct board *board, const struct station *station,
			    const struct rmt_reading *reading)
{
	int64_t state = reading->value[RMT_FABRIC_STATE];
	int64_t started = station->started;
	return started && !reading->gap[RMT_FABRIC_STATE] &&
	       (state == FABRIC_NOT_STARTED || state == FABRIC_IN_PROGRESS) &&
	       reading->measured_ns[RMT_FABRIC_STATE] - started < board->deadlines.stuck / 2;
}

void station_add_symptoms(const struct station *station, struct view *view)
{
	const struct rmt_reading *reading = &view->reading;
	view->rises = (struct rises){ 0 };
	FOR_EACH_FIELD(field, LINK_ERROR_FIELDS & reading_fields_with(reading, RMT_GAP_NONE)) {
		bool is_from_nvml = reading->origin[field] == RMT_FROM_NVML;
		struct rises rises;
		if (!cell_take(&station->lanes[is_from_nvml ? LANE_NVML : LANE_CONTROL].rises,
			       &rises))
			continue;
		view->rises.of[link_counter(field)] = rises.of[link_counter(field)];
		view->rises.are_watched |= rises.are_watched;
	}
	view->nvml_diagnosis = nvml_graver_diagnosis(NVML_OK, (int)view->nvml_error.code);
	FOR_EACH_FIELD(field, ~reading_fields_with(reading, RMT_GAP_NONE))
		view->nvml_diagnosis =
			nvml_graver_diagnosis(view->nvml_diagnosis, station->nvml_diagnoses[field]);
}

bool station_peek(const struct station *station, enum rmt_field field, int64_t *value)
{
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++) {
		struct rmt_reading reading;
		lane_take(station, lane, &reading);
		*value = reading.value[field];
		if (!reading.gap[field])
			return true;
	}
	return false;
}

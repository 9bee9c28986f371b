// SPDX-License-Identifier: MIT
/* The readers' side of a reading store: what its sources amount to at one moment. */
#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/page.h"
#include "lib/telemetry/reading_store.h"
#include "lib/vendor/nvml.h"

bool source_slot_is_late(const struct reading_store *store, const struct gpu_slot *slot,
			 enum source_id source, int64_t now)
{
	return now > stopwatch_due(&slot->sources[source].stopwatch, &store->deadlines);
}

static enum response response_after(const struct deadlines *deadlines, int64_t silence)
{
	if (silence <= deadlines->answer)
		return RESPONSE_PROMPT;
	return silence < deadlines->stuck ? RESPONSE_SLOW : RESPONSE_STUCK;
}

enum response source_slot_response(const struct reading_store *store, const struct gpu_slot *slot,
				   enum source_id source, int64_t now)
{
	const struct stopwatch *watch = &slot->sources[source].stopwatch;
	int64_t began = slot->sources[source].oldest_call;
	bool is_starting = watch->starting;
	if (!source_slot_is_late(store, slot, source, now))
		return began ? response_after(&store->deadlines, now - began) : RESPONSE_PROMPT;
	if (is_starting)
		return RESPONSE_STUCK;
	began = began ? began : stopwatch_began(watch, &store->deadlines);
	enum response response = response_after(&store->deadlines, now - MIN(began, now));
	return MAX(response, RESPONSE_SLOW);
}

/* Returns the source whose silence means that the GPU is hung. */
static enum source_id main_source(const struct reading_store *store, const struct gpu_slot *slot)
{
	if (!slot->has_driver)
		return SOURCE_CALLER;
	return reading_store_uses_rm(store) ? SOURCE_CONTROL : SOURCE_NVML;
}

enum rmt_state gpu_slot_state(const struct reading_store *store, const struct gpu_slot *slot,
			      int64_t now)
{
	uint32_t state = slot->state;
	if (state != RMT_STATE_OK && state != STATE_PENDING)
		return state;
	/*
	 * While its firmware writes the page, it may be another GPU that holds RM's lock. While
	 * other calls come back, only one is slow.
	 */
	enum source_id source = main_source(store, slot);
	int64_t seen = MAX(slot->firmware_seen, slot->sources[source].overtaken);
	bool lives = seen && now - seen <= PAGE_STALE_AFTER;
	if (!lives && (source_slot_is_late(store, slot, SOURCE_CONTROL, now) ||
		       source_slot_is_late(store, slot, source, now)))
		return RMT_STATE_HUNG;
	if (source == SOURCE_CONTROL)
		return RMT_STATE_OK;
	struct rmt_reading reading;
	source_slot_take(slot, source, &reading);
	return reading.state;
}

static int64_t lifetime(const struct reading_store *store, enum source_id source,
			enum rmt_field field)
{
	if (store->settings.keeps_first_values)
		return NEVER;
	int64_t grace = 2 * store->settings.interval + 500 * MILLISECOND;
	if (store->settings.read_on_ticks)
		grace = MIN(grace, 2 * SECOND);
	if (source == SOURCE_PAGE)
		return PAGE_STALE_AFTER + 2 * PAGE_LOOK_PERIOD;
	return 2 * reading_store_pace(store, source, field) + grace;
}

static void take_current(const struct reading_store *store, const struct gpu_slot *slot,
			 enum source_id source, int64_t now, struct rmt_reading *part)
{
	bool is_late = source_slot_is_late(store, slot, source, now);
	field_set covers = slot->sources[source].covers;
	source_slot_take(slot, source, part);
	FOR_EACH_FIELD(field, store->settings.fields) {
		bool has_expired = !part->gap[field] &&
				   now - part->measured_ns[field] > lifetime(store, source, field);
		if (!has_field(covers, field))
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

field_set gpu_slot_read(const struct reading_store *store, const struct gpu_slot *slot, int64_t now,
			struct rmt_reading *reading)
{
	struct rmt_reading parts[SOURCE_COUNT];
	for (enum source_id source = 0; source < SOURCE_COUNT; source++)
		take_current(store, slot, source, now, &parts[source]);
	FOR_EACH_FIELD(field, slot->nvml_first & slot->wanted)
		swap_field(&parts[SOURCE_CONTROL], &parts[SOURCE_NVML], field);
	FOR_EACH_FIELD(field, gpu_slot_doubts(slot) & slot->wanted)
		swap_field(&parts[SOURCE_PAGE], &parts[SOURCE_NVML], field);

	field_set unsettled = readings_merge(parts, SOURCE_COUNT, store->settings.fields, reading);
	if (slot->hurries)
		unsettled &= ~reading_fields_with(reading, RMT_GAP_NONE) | slot->nvml_first;
	reading->state = gpu_slot_state(store, slot, now);
	if (reading->state == RMT_STATE_OK)
		return unsettled;
	reading_set_gaps(reading, store->settings.fields, gap_of_state(reading->state));
	reading->time_ns = 0;
	return NO_FIELDS;
}

/* Returns whether a label may yet change. */
static bool merge_labels(const struct reading_store *store, const struct gpu_slot *slot,
			 int64_t now, const struct note *rm, const struct note *nvml,
			 struct view *view)
{
	enum rmt_state state = view->reading.state;
	unsigned from_nvml = state == RMT_STATE_OK ? gpu_slot_nvml_labels(store, slot) : 0;
	bool unsettled = false;
	view->labels = rm->labels;
	FOR_EACH_BIT(label, store->settings.labels) {
		uint8_t *gap = &view->labels.gap[label];
		enum source_id source = from_nvml & BIT(label) ? SOURCE_NVML : SOURCE_CONTROL;
		if (source == SOURCE_NVML && !nvml->labels.gap[label])
			labels_put(&view->labels, label, nvml->labels.text[label], RMT_FROM_NVML);
		else if (source == SOURCE_NVML && nvml->labels.gap[label] != RMT_GAP_NO_SOURCE)
			*gap = nvml->labels.gap[label];
		if (*gap == GAP_PENDING) {
			unsettled |= !source_slot_is_late(store, slot, source, now);
			*gap = RMT_GAP_TIMEOUT;
		}
		if (*gap && state != RMT_STATE_OK)
			*gap = gap_of_state(state);
	}
	labels_add_identity(&view->labels, &rm->gpu);
	return unsettled;
}

static enum response gpu_response(const struct reading_store *store, const struct gpu_slot *slot,
				  int64_t now)
{
	const struct deadlines *deadlines = &store->deadlines;
	const struct gpu *gpu = &slot->gpu;
	if (gpu->is_unreachable && gpu->state == RMT_STATE_HUNG) {
		/* The call that hung began at least one deadline before this store was set up. */
		int64_t silence = now - deadlines->first_due + 2 * deadlines->answer;
		return gpu->is_only_slow || silence < deadlines->stuck ? RESPONSE_SLOW
								       : RESPONSE_STUCK;
	}
	struct rmt_reading reading;
	source_slot_take(slot, main_source(store, slot), &reading);
	/* The driver itself has given up on a call. */
	if (slot->state == RMT_STATE_HUNG || reading.state == RMT_STATE_HUNG)
		return RESPONSE_STUCK;
	enum response worst = RESPONSE_PROMPT;
	for (enum source_id source = 0; source < SOURCE_COUNT; source++) {
		/* Outside its reads, NVML may be waiting for any GPU. */
		if (source == SOURCE_NVML && !slot->sources[source].oldest_call &&
		    main_source(store, slot) != SOURCE_NVML)
			continue;
		enum response response = source_slot_response(store, slot, source, now);
		worst = MAX(worst, response);
	}
	return worst;
}

static void describe_silence(const struct reading_store *store, const struct gpu_slot *slot,
			     enum source_id source, struct rmt_error *err)
{
	stopwatch_explain(&slot->sources[source].stopwatch, &store->deadlines,
			  source == SOURCE_NVML ? "NVML" : "it", err);
}

/* Sets the view's `rises` and `nvml_diagnosis`, given its reading and NVML's error. */
static void add_symptoms(const struct gpu_slot *slot, struct view *view)
{
	const struct rmt_reading *reading = &view->reading;
	view->rises = (struct rises){ 0 };
	FOR_EACH_FIELD(field, LINK_ERROR_FIELDS & reading_fields_with(reading, RMT_GAP_NONE)) {
		bool is_from_nvml = reading->origin[field] == RMT_FROM_NVML;
		struct rises rises;
		if (!cell_take(&slot->sources[is_from_nvml ? SOURCE_NVML : SOURCE_CONTROL].rises,
			       &rises))
			continue;
		view->rises.of[link_counter(field)] = rises.of[link_counter(field)];
		view->rises.are_watched |= rises.are_watched;
	}
	view->nvml_diagnosis = nvml_graver_diagnosis(NVML_OK, (int)view->nvml_error.code);
	FOR_EACH_FIELD(field, ~reading_fields_with(reading, RMT_GAP_NONE))
		view->nvml_diagnosis =
			nvml_graver_diagnosis(view->nvml_diagnosis, slot->nvml_diagnoses[field]);
}

int view_diagnosis(const struct view *view)
{
	const struct rmt_reading *reading = &view->reading;
	bool is_corrupted =
		!reading->gap[RMT_INFOROM_CORRUPTED] && reading->value[RMT_INFOROM_CORRUPTED];
	return !view->nvml_diagnosis && is_corrupted ? NVML_BAD_INFOROM : view->nvml_diagnosis;
}

bool gpu_slot_view(const struct reading_store *store, const struct gpu_slot *slot, int64_t now,
		   struct view *view)
{
	struct note rm;
	struct note nvml;
	/* A source publishes its note first, so the notes are at least as new as the state. */
	view->is_starting = slot->state == STATE_PENDING;
	bool is_resting = slot->resting;
	view->is_aside = slot->is_aside;
	view->is_resting = is_resting && !view->is_aside;
	bool unsettled = view->is_starting;
	unsettled |= any_field(gpu_slot_read(store, slot, now, &view->reading));
	unsettled &= view->reading.state == RMT_STATE_OK;
	note_take(slot, SOURCE_CONTROL, &rm);
	note_take(slot, SOURCE_NVML, &nvml);
	unsettled |= merge_labels(store, slot, now, &rm, &nvml, view);
	view->gpu = rm.gpu;
	view->gpu.state = view->reading.state;
	view->error = rm.error;
	memcpy(view->driver_version, rm.driver_version, sizeof(view->driver_version));
	if (!cell_take(&slot->page_error, &view->page_error))
		view->page_error = (struct rmt_error){ 0 };
	view->nvml_error = nvml.error;
	view->response = gpu_response(store, slot, now);
	view->nvml_response = source_slot_response(store, slot, SOURCE_NVML, now);
	add_symptoms(slot, view);
	view->is_registering = gpu_slot_is_registering(store, slot, &view->reading);
	unsettled |=
		view->rises.are_watched || (view->is_registering && store->settings.error_watch);

	if (source_slot_is_late(store, slot, SOURCE_NVML, now))
		describe_silence(store, slot, SOURCE_NVML, &view->nvml_error);
	if (!view->error.status && source_slot_is_late(store, slot, SOURCE_CONTROL, now))
		describe_silence(store, slot, SOURCE_CONTROL, &view->error);
	view->error_is_nvmls = !view->error.status && main_source(store, slot) == SOURCE_NVML &&
			       view->reading.state != RMT_STATE_ASLEEP;
	if (view->error_is_nvmls)
		view->error = view->nvml_error;
	return unsettled;
}

bool gpu_slot_is_unsettled(const struct reading_store *store, const struct gpu_slot *slot,
			   int64_t now)
{
	struct view view;
	return gpu_slot_view(store, slot, now, &view);
}

int64_t reading_store_unsettled_until(const struct reading_store *store, int64_t now)
{
	int64_t until = 0;
	int64_t next_due = NEVER;
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		if (!gpu_slot_is_unsettled(store, slot, now))
			continue;
		for (enum source_id source = 0; source < SOURCE_COUNT; source++) {
			const struct stopwatch *watch = &slot->sources[source].stopwatch;
			int64_t due = stopwatch_due(watch, &store->deadlines);
			until = MAX(until, stopwatch_first_due(watch, &store->deadlines));
			if (due >= now)
				next_due = MIN(next_due, due);
		}
	}
	/* Look again when a source turns late, since nothing signals that. */
	return until >= now ? MIN(until, next_due) + 1 : 0;
}

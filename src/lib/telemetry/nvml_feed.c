// SPDX-License-Identifier: MIT
/* NVML touches every GPU as it starts, so it starts late, and only when that is harmless. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "lib/host/module.h"
#include "lib/host/pci.h"
#include "lib/telemetry/feed.h"
#include "lib/telemetry/nvml_rule.h"
#include "lib/telemetry/nvml_source.h"

#define OBSTACLE_CHECK (500 * MILLISECOND)
#define RETRY_PAUSE (60 * SECOND)
#define DISMISSAL (300 * SECOND)
#define RELIEF_CHECK (250 * MILLISECOND)
/* If fields that had values fail for this long with a new handle too, NVML is started anew. */
#define RESTART_PATIENCE (2 * SECOND)

/* NVML from its start to its shutdown. */
struct nvml_run {
	struct reading_store *store;
	struct nvml nvml;
	_Atomic bool must_restart;
	uint32_t unbound; /* the positions of the inventory's GPUs that the driver has given up */
};

struct reader {
	struct reading_store *store;
	struct nvml_run *run;
	struct gpu_slot *slot;
	struct nvml_lessons lessons;
	struct source_relief relief;
	struct note note;
	char uuid[GPU_TEXT_SIZE];
	pthread_t thread;
	bool has_thread;

	/* The source's threads share these. */
	_Atomic(nvml_device) device;
	_Atomic bool has_worked[RMT_FIELD_COUNT];
	_Atomic int64_t failing_since[RMT_FIELD_COUNT];
};

/* Whether NVML has given all that is left to it, and none of that changes from minute to minute. */
static bool has_nothing_to_refresh(const struct reading_store *store)
{
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		struct rmt_reading reading;
		source_slot_take(slot, SOURCE_NVML, &reading);
		field_set needs = slot->state == RMT_STATE_OK ? source_slot_needs(slot, SOURCE_NVML)
							      : NO_FIELDS;
		FOR_EACH_FIELD(field,
			       needs & ~reading_fields_with(&reading, RMT_GAP_NOT_SUPPORTED)) {
			if (reading.gap[field] || field_pace(field) < PACE_HOURLY)
				return false;
		}
	}
	return true;
}

bool nvml_feed_is_needed(const struct reading_store *store)
{
	if (clock_now() < store->nvml_dismissed_until && has_nothing_to_refresh(store))
		return false;
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		if (slot->state == RMT_STATE_OK && !slot->resting &&
		    (any_field(source_slot_needs(slot, SOURCE_NVML)) ||
		     gpu_slot_nvml_labels(store, slot)))
			return true;
	}
	return false;
}

static bool must_let_go(const struct nvml_run *run)
{
	const struct reading_store *store = run->store;
	for (size_t i = 0; i < store->slot_count; i++)
		if (store->slots[i].resting)
			return true;
	return store->stopped || run->must_restart || store->nvml_dismissed_until;
}

static void publish_absence(struct reading_store *store, struct gpu_slot *slot, enum rmt_gap gap,
			    const struct rmt_error *why)
{
	struct note note;
	struct note before;
	note_take(slot, SOURCE_NVML, &note);
	before = note;
	note.error = *why;
	for (enum label label = 0; label < LABEL_COUNT; label++)
		if (note.labels.gap[label])
			note.labels.gap[label] = gap;
	if (strcmp(before.error.message, why->message) != 0 ||
	    memcmp(before.labels.gap, note.labels.gap, sizeof(note.labels.gap)) != 0)
		note_publish(store, slot, SOURCE_NVML, &note);
	source_slot_clear(store, slot, SOURCE_NVML, gap);
}

static void publish_absences(struct reading_store *store, enum rmt_gap gap,
			     const struct rmt_error *why)
{
	for (size_t i = 0; i < store->slot_count; i++)
		if (store->slots[i].has_driver)
			publish_absence(store, &store->slots[i], gap, why);
}

/* The run's list of devices is shared, so this makes one of its own. */
static enum rmt_status find_anew(struct reader *reader, struct rmt_error *err)
{
	struct nvml own = reader->run->nvml;
	nvml_device device = NULL;
	nvml_list_devices(&own);
	enum rmt_status status =
		nvml_find(&own, reader->uuid, &reader->slot->gpu.address, &device, err);
	if (status)
		nvml_explain_absence(&own, reader->slot->gpu.address, err);
	else
		reader->device = device;
	return status;
}

/* Beside a GPU that hangs, NVML would neither shut down nor start. */
static bool can_restart(const struct reading_store *store)
{
	int64_t now = clock_now();
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		if (gpu_slot_may_be_hung(store, slot, now) ||
		    source_slot_is_late(store, slot, SOURCE_NVML, now))
			return false;
	}
	return true;
}

/* After a fault such as Xid 31, a handle can go on failing where a new one works. */
static void note_outcome(struct reader *reader, field_set fields, const struct rmt_reading *reading)
{
	int64_t now = clock_now();
	bool has_gone_bad = false;
	FOR_EACH_FIELD(field, fields) {
		reader->has_worked[field] |= !reading->gap[field];
		if (reading->gap[field] != RMT_GAP_READ_ERROR || !reader->has_worked[field]) {
			reader->failing_since[field] = 0;
		} else if (!reader->failing_since[field]) {
			reader->failing_since[field] = now;
			has_gone_bad = true;
		} else if (now - reader->failing_since[field] > RESTART_PATIENCE &&
			   can_restart(reader->store)) {
			reader->run->must_restart = true;
		}
	}
	nvml_device device = NULL;
	if (has_gone_bad &&
	    nvml_renew(&reader->run->nvml, reader->uuid, &reader->slot->gpu.address, &device))
		reader->device = device;
}

static void read_fields(void *context, field_set fields, struct rmt_reading *reading)
{
	struct reader *reader = context;
	int diagnosis = nvml_read_fields(&reader->run->nvml, reader->device, fields,
					 &reader->lessons, reading);
	FOR_EACH_FIELD(field, fields)
		reader->slot->nvml_diagnoses[field] = diagnosis;
	if (any_field(fields & PORT_FIELDS))
		port_read(reader->slot->gpu.address, reading);
	note_outcome(reader, fields, reading);
}

static bool should_end(void *context)
{
	const struct reader *reader = context;
	return must_let_go(reader->run) || reader->slot->state != RMT_STATE_OK;
}

static enum rmt_status find_device(struct reader *reader)
{
	struct gpu_slot *slot = reader->slot;
	nvml_device device = NULL;
	if (!reader->device && nvml_find(&reader->run->nvml, reader->uuid, &slot->gpu.address,
					 &device, NULL) == RMT_OK) {
		reader->device = device;
		return RMT_OK;
	}
	/* The GPU was lost when NVML started, or has been lost since. */
	source_slot_enter(reader->store, slot, SOURCE_NVML);
	enum rmt_status status = find_anew(reader, &reader->note.error);
	stopwatch_stop(&slot->sources[SOURCE_NVML].stopwatch);
	/* NVML does not list a lost GPU, but its old handle still says that it is lost. */
	return reader->device ? RMT_OK : status;
}

static void serve(struct reader *reader)
{
	struct reading_store *store = reader->store;
	struct gpu_slot *slot = reader->slot;
	struct note *note = &reader->note;
	struct note rm;
	note_take(slot, SOURCE_CONTROL, &rm);
	note_take(slot, SOURCE_NVML, note);
	labels_add_identity(&rm.labels, &rm.gpu);
	text_copy(reader->uuid, sizeof(reader->uuid), rm.labels.text[LABEL_UUID]);
	if (find_device(reader)) {
		publish_absence(store, slot, RMT_GAP_NO_SOURCE, &note->error);
		return;
	}
	source_slot_clear(store, slot, SOURCE_NVML, GAP_PENDING);
	source_slot_enter(store, slot, SOURCE_NVML);
	nvml_read_labels(&reader->run->nvml, reader->device, gpu_slot_nvml_labels(store, slot),
			 &note->labels);
	note->error = (struct rmt_error){ 0 };
	note_publish(store, slot, SOURCE_NVML, note);

	const struct source_service service = {
		.store = store,
		.slot = slot,
		.source = SOURCE_NVML,
		.read = read_fields,
		.context = reader,
		.group_of = nvml_group_of,
		.should_end = should_end,
		.relief = &reader->relief,
	};
	if (source_serve(&service) == RMT_STATE_OK)
		return;
	error_set(&note->error, RMT_ERR_GPU_LOST,
		  "NVML has lost it; look for Xid 79 in the kernel log (NVML_ERROR_GPU_IS_LOST)");
	note_publish(store, slot, SOURCE_NVML, note);
}

static void *run_reader(void *context)
{
	struct reader *reader = context;
	struct reading_store *store = reader->store;
	struct retries retries = { 0 };
	for (;;) {
		uint32_t signals = eventcount_read(&store->eventcount);
		if (must_let_go(reader->run))
			return NULL;
		if (reader->slot->state != RMT_STATE_OK) {
			eventcount_wait(&store->eventcount, signals, NEVER);
		} else if (clock_now() < retries.next) {
			eventcount_wait(&store->eventcount, signals, retries.next);
		} else {
			serve(reader);
			if (reader->note.error.status)
				retries_postpone(&retries, clock_now());
		}
	}
}

/*
 * Returns whether a GPU was bound or unbound. NVML must then restart, since it holds every GPU open
 * and knows only those that were there when it started.
 */
static bool bindings_have_changed(struct nvml_run *run)
{
	const struct inventory *inventory = &run->store->inventory;
	uint32_t before = run->unbound;
	run->unbound = 0;
	for (size_t i = 0; run->store->first_tick && i < inventory->count; i++)
		if (inventory->gpus[i].index >= 0 && pci_is_unbound(inventory->gpus[i].address))
			run->unbound |= BIT(i);
	return run->unbound != before;
}

static void supervise(struct nvml_run *run, struct reader *readers)
{
	struct reading_store *store = run->store;
	int64_t next_unbind_check = clock_now() + UNBIND_CHECK;
	while (!must_let_go(run) && reading_store_sleep_until(store, clock_now() + RELIEF_CHECK)) {
		for (size_t i = 0; i < store->slot_count; i++)
			source_relieve(&readers[i].relief);
		if (clock_now() < next_unbind_check)
			continue;
		next_unbind_check = clock_now() + UNBIND_CHECK;
		if (bindings_have_changed(run) || nvml_must_step_aside(store))
			run->must_restart = true;
		else if (store->settings.dismisses_nvml && store->first_tick &&
			 has_nothing_to_refresh(store))
			store->nvml_dismissed_until = clock_now() + DISMISSAL;
	}
	eventcount_signal(&store->eventcount);
}

static void serve_all(struct nvml_run *run)
{
	struct reading_store *store = run->store;
	struct reader readers[RMT_MAX_GPUS];
	size_t count = store->slot_count;
	for (size_t i = 0; i < count; i++) {
		struct reader *reader = &readers[i];
		struct gpu_slot *slot = &store->slots[i];
		*reader = (struct reader){ store, run, slot,
					   .relief.lock = PTHREAD_MUTEX_INITIALIZER };
		if (!slot->has_driver || slot->gpu.index < 0)
			continue;
		int errnum = thread_start(&reader->thread, run_reader, reader);
		reader->has_thread = !errnum;
		if (errnum) {
			error_set_errno(&reader->note.error, errnum, "cannot start a thread");
			publish_absence(store, slot, RMT_GAP_READ_ERROR, &reader->note.error);
		}
	}
	supervise(run, readers);
	for (size_t i = 0; i < count; i++)
		if (readers[i].has_thread)
			pthread_join(readers[i].thread, NULL);
}

static void note_start(void *context, bool starting)
{
	struct reading_store *store = context;
	for (size_t i = 0; i < store->slot_count; i++)
		stopwatch_starting(&store->slots[i].sources[SOURCE_NVML].stopwatch,
				   &store->deadlines, starting);
	eventcount_signal(&store->eventcount);
}

static enum rmt_status start(struct reading_store *store, struct nvml *nvml,
			     const struct nvml *table, struct rmt_error *err)
{
	for (size_t i = 0; i < store->slot_count; i++)
		source_slot_enter(store, &store->slots[i], SOURCE_NVML);
	if (table)
		*nvml = *table;
	enum rmt_status status = table ? RMT_OK : nvml_load(nvml, err);
	bool all_are_open =
		reading_store_uses_rm(store) && store->slot_count >= store->inventory.count;
	const struct rm_start_watch watch = { note_start, store };
	if (!status)
		status = all_are_open ? nvml_start(nvml, err)
				      : nvml_start_watched(nvml, &store->inventory, &watch, err);
	if (status && err->code == NVML_MISMATCH) {
		char holders[192];
		module_describe_holders(holders, sizeof(holders),
					clock_now() + store->deadlines.answer / 4);
		text_append(err->message, sizeof(err->message), "; it is held by %s", holders);
	}
	for (size_t i = 0; i < store->slot_count; i++)
		stopwatch_stop(&store->slots[i].sources[SOURCE_NVML].stopwatch);
	return status;
}

/* Nothing signals the eventcount when a GPU turns late. */
static int64_t next_check(const struct reading_store *store)
{
	int64_t now = clock_now();
	int64_t next = now + OBSTACLE_CHECK;
	for (size_t i = 0; i < store->slot_count; i++) {
		int64_t due = stopwatch_due(&store->slots[i].sources[SOURCE_CONTROL].stopwatch,
					    &store->deadlines);
		if (due >= now && due < next)
			next = due + 1;
	}
	return next;
}

/* Ends early when a GPU comes or goes, since that may be why NVML did not start. */
static void pause_after_failure(struct nvml_run *run, const struct rmt_error *why)
{
	int64_t until = clock_now() + RETRY_PAUSE;
	while (reading_store_sleep_until(run->store, clock_now() + UNBIND_CHECK) &&
	       clock_now() < until)
		if (why->status == RMT_ERR_NVML_INIT && bindings_have_changed(run))
			return;
}

void nvml_feed_run(struct reading_store *store, const struct nvml *table)
{
	struct nvml_run run = { store };
	store->nvml_dismissed_until = 0;
	while (!store->stopped && !store->nvml_dismissed_until) {
		uint32_t signals = eventcount_read(&store->eventcount);
		struct rmt_error why = { 0 };
		enum rmt_gap gap =
			nvml_find_store_obstacle(store, nvml_feed_is_needed(store), &why);
		if (gap == RMT_GAP_TIMEOUT)
			why.status = RMT_ERR_TIMEOUT;
		publish_absences(store, gap ? gap : GAP_PENDING, &why);
		if (gap) {
			if (!store->stopped)
				eventcount_wait(&store->eventcount, signals, next_check(store));
		} else if (start(store, &run.nvml, table, &why)) {
			publish_absences(store, RMT_GAP_NO_SOURCE, &why);
			pause_after_failure(&run, &why);
		} else {
			run.must_restart = false;
			serve_all(&run);
			nvml_stop(&run.nvml);
		}
	}
}

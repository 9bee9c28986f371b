// SPDX-License-Identifier: MIT
/* Setting up a reading store, and the sources' side of it. */
#include "lib/telemetry/reading_store.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/nvml_source.h"
#include "lib/telemetry/rm_source.h"
#include "lib/telemetry/statuses.h"

#define LOCK_SLOT (625 * MILLISECOND)

/* How a reading begins. That is all that the sources need to know of each other. */
struct reading_head {
	int64_t time_ns;
	uint32_t read_errors, state;
	uint8_t gap[RMT_MAX_FIELDS];
};
_Static_assert(sizeof(struct reading_head) == offsetof(struct rmt_reading, origin), "they differ");

/* Where a source's cell is, and which parts of a reading it holds. */
struct reading_cell {
	struct cell_part parts[4];
	size_t words; /* of both its slots */
	_Atomic uint64_t *slots;
};

static struct reading_cell cell_of(const struct gpu_slot *slot, enum source_id source)
{
	size_t capacity = slot->capacity;
	struct reading_cell cell = { {
		{ 0, sizeof(struct reading_head) },
		{ offsetof(struct rmt_reading, origin), capacity },
		{ offsetof(struct rmt_reading, value), capacity * sizeof(int64_t) },
		{ offsetof(struct rmt_reading, measured_ns), capacity * sizeof(int64_t) },
	} };
	for (size_t i = 0; i < COUNT(cell.parts); i++)
		cell.words += 2 * CELL_WORDS(cell.parts[i].size);
	cell.slots = (_Atomic uint64_t *)((const char *)slot + slot->readings_offset) +
		     source * cell.words;
	return cell;
}

static void make_room_for_readings(struct reading_store *store, struct gpu_slot *slot)
{
	FOR_EACH_FIELD(field, slot->wanted)
		slot->capacity = field + 1;
	slot->readings_offset = (char *)&store->readings[store->used_words] - (char *)slot;
	store->used_words += SOURCE_COUNT * cell_of(slot, 0).words;
}

enum lock_use reading_store_lock_use(const struct reading_store *store, enum source_id source,
				     enum rmt_field field)
{
	if (source != SOURCE_CONTROL && source != SOURCE_NVML)
		return LOCK_USE_NONE;
	if (has_field(NVLINK_FIELDS, field))
		return LOCK_USE_NVLINK;
	if (field == RMT_RECOVERY_ACTION)
		return LOCK_USE_RECOVERY;
	return has_field(FIELD(MIG_INSTANCES) & store->locks_all_gpus, field) ? LOCK_USE_SHARES
									      : LOCK_USE_NONE;
}

/* Returns the time from one turn of a GPU to its next of the same kind. */
static int64_t lock_period(const struct reading_store *store)
{
	return (int64_t)store->slot_count * LOCK_USE_COUNT * LOCK_SLOT;
}

int64_t reading_store_lock_turn(const struct reading_store *store, const struct gpu_slot *slot,
				enum lock_use use, int64_t after)
{
	int64_t period = lock_period(store);
	int64_t turn = (slot - store->slots) * LOCK_USE_COUNT + use;
	int64_t first = store->first_tick + (turn + 1) * LOCK_SLOT;
	if (!store->first_tick)
		return after + period;
	return after < first ? first : first + ((after - first) / period + 1) * period;
}

int64_t reading_store_pace(const struct reading_store *store, enum source_id source,
			   enum rmt_field field)
{
	field_set unhurried = store->settings.unhurried;
	if (reading_store_lock_use(store, source, field) != LOCK_USE_NONE)
		return lock_period(store);
	if (source == SOURCE_CONTROL)
		unhurried |= store->locks_all_gpus;
	return has_field(unhurried, field) ? MAX(field_pace(field), PACE_SLOW) : field_pace(field);
}

bool reading_store_uses_rm(const struct reading_store *store)
{
	enum rmt_sources sources = store->settings.sources;
	return store->inventory.has_rm &&
	       (sources == RMT_SOURCES_AUTO || sources == RMT_SOURCES_RM);
}

bool reading_store_uses_nvml(const struct reading_store *store)
{
	enum rmt_sources sources = store->settings.sources;
	return sources == RMT_SOURCES_AUTO || sources == RMT_SOURCES_NVML;
}

struct gpu_slot *reading_store_add(struct reading_store *store, const struct gpu *gpu,
				   bool has_driver)
{
	if (store->slot_count == COUNT(store->slots))
		return NULL;
	struct gpu_slot *slot = &store->slots[store->slot_count++];
	slot->gpu = *gpu;
	slot->has_driver = has_driver;
	slot->state = has_driver ? STATE_PENDING : RMT_STATE_OK;
	slot->wanted = store->settings.fields;
	/* No real GPU has confirmed the unit of RM's PCIe counters yet. */
	slot->nvml_first = THROUGHPUT_FIELDS | store->settings.nvml_first;
	const struct abi *abi = rm_abi_for(store->inventory.driver_version);
	store->locks_all_gpus = abi ? controls_locking_all_gpus(abi) : NO_FIELDS;
	/*
	 * Where there is no page, a monitor leaves the load to NVML, which has a cheaper way. The
	 * heap goes with it, so that only one thread wakes for each tick.
	 */
	struct page_map map;
	bool has_page = abi && page_map_assume(abi, &map);
	if (store->settings.saves_wakeups)
		slot->nvml_first |= UTILIZATION_FIELDS | fields_if(!has_page, HEAP_FIELDS);
	/* The load tells when a GPU that can suspend is idle, and should be closed. */
	if (gpu->can_suspend && !store->settings.wake)
		slot->wanted |= FIELD(GPU_UTILIZATION_PERCENT);
	make_room_for_readings(store, slot);

	field_set reachable = fields_if(has_driver && gpu->index >= 0, slot->wanted);
	if (reading_store_uses_rm(store)) {
		slot->sources[SOURCE_PAGE].covers = reachable & page_fields();
		slot->sources[SOURCE_CONTROL].covers =
			reachable & (control_fields() | THROUGHPUT_FIELDS);
	}
	field_set of_the_host = fields_if(!reading_store_uses_rm(store), PORT_FIELDS);
	if (reading_store_uses_nvml(store))
		slot->sources[SOURCE_NVML].covers = reachable & (nvml_fields() | of_the_host);
	for (enum source_id source = 0; source < SOURCE_COUNT; source++)
		if (source != SOURCE_CONTROL || !has_driver)
			stopwatch_stop(&slot->sources[source].stopwatch);
	return slot;
}

void reading_store_start_ticking(struct reading_store *store, int64_t first_tick)
{
	store->first_tick = first_tick;
	eventcount_signal(&store->eventcount);
}

void reading_store_stop(struct reading_store *store)
{
	store->stopped = true;
	eventcount_signal(&store->eventcount);
}

static void take_head(const struct gpu_slot *slot, enum source_id source, struct reading_head *head)
{
	const struct reading_cell cell = cell_of(slot, source);
	if (cell_take_parts(&slot->sources[source].sequence, cell.slots, head, cell.parts,
			    COUNT(cell.parts), 1))
		return;
	*head = (struct reading_head){ 0 };
	memset(head->gap, RMT_GAP_NO_SOURCE, sizeof(head->gap));
	FOR_EACH_FIELD(field, slot->sources[source].covers)
		head->gap[field] = GAP_PENDING;
}

void source_slot_take(const struct gpu_slot *slot, enum source_id source,
		      struct rmt_reading *reading)
{
	const struct reading_cell cell = cell_of(slot, source);
	if (!cell_take_parts(&slot->sources[source].sequence, cell.slots, reading, cell.parts,
			     COUNT(cell.parts), COUNT(cell.parts))) {
		reading_clear(reading, RMT_GAP_NO_SOURCE);
		reading_set_gaps(reading, slot->sources[source].covers, GAP_PENDING);
	}
}

void source_slot_store(struct gpu_slot *slot, enum source_id source,
		       const struct rmt_reading *reading)
{
	const struct reading_cell cell = cell_of(slot, source);
	cell_publish_parts(&slot->sources[source].sequence, cell.slots, reading, cell.parts,
			   COUNT(cell.parts));
}

void source_slot_publish(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
			 const struct rmt_reading *reading)
{
	struct reading_head before;
	take_head(slot, source, &before);
	source_slot_store(slot, source, reading);
	if (before.state != reading->state ||
	    memcmp(before.gap, reading->gap, sizeof(before.gap)) != 0)
		eventcount_signal(&store->eventcount);
}

void source_slot_clear(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
		       enum rmt_gap gap)
{
	struct rmt_reading reading;
	source_slot_take(slot, source, &reading);
	uint32_t read_errors = reading.read_errors;
	reading_clear(&reading, RMT_GAP_NO_SOURCE);
	reading_set_gaps(&reading, slot->sources[source].covers, gap);
	reading.read_errors = read_errors;
	source_slot_publish(store, slot, source, &reading);
}

void source_slot_enter(struct reading_store *store, struct gpu_slot *slot, enum source_id source)
{
	if (store->first_tick)
		stopwatch_run(&slot->sources[source].stopwatch, &store->deadlines);
	else
		stopwatch_run_first(&slot->sources[source].stopwatch, &store->deadlines);
}

field_set gpu_slot_doubts(const struct gpu_slot *slot)
{
	return fields_if(slot->doubts_reasons, FIELD(CLOCKS_EVENT_REASONS));
}

static field_set left_open_by(const struct gpu_slot *slot, enum source_id source)
{
	struct reading_head reading;
	field_set open = ALL_FIELDS;
	if (!any_field(slot->sources[source].covers))
		return open;
	bool hurries = source == SOURCE_PAGE && slot->hurries;
	take_head(slot, source, &reading);
	FOR_EACH_FIELD(field, slot->sources[source].covers) {
		enum rmt_gap gap = reading.gap[field];
		if (!gap_allows_fallback(field, gap) && !(hurries && gap == GAP_PENDING))
			open &= ~field_bit(field);
	}
	return open;
}

field_set source_slot_needs(const struct gpu_slot *slot, enum source_id source)
{
	field_set needs = slot->sources[source].covers;
	const field_set nvml_first[SOURCE_COUNT] = {
		[SOURCE_PAGE] = gpu_slot_doubts(slot), [SOURCE_CONTROL] = slot->nvml_first
	};
	for (enum source_id above = 0; above < source && any_field(needs); above++)
		needs &= left_open_by(slot, above) | nvml_first[above];
	/* RM's controls fill in for these while NVML is slow to start, or stuck. */
	if (source == SOURCE_CONTROL && any_field(needs & slot->nvml_first)) {
		struct reading_head nvml;
		take_head(slot, SOURCE_NVML, &nvml);
		bool is_current = clock_now() < slot->sources[SOURCE_NVML].stopwatch.due;
		FOR_EACH_FIELD(field, fields_if(is_current, slot->nvml_first)) {
			if (!nvml.gap[field])
				needs &= ~field_bit(field);
		}
	}
	return needs;
}

unsigned gpu_slot_nvml_labels(const struct reading_store *store, const struct gpu_slot *slot)
{
	if (!reading_store_uses_nvml(store) || !slot->has_driver || slot->gpu.index < 0)
		return 0;
	struct note note;
	unsigned labels = 0;
	note_take(slot, SOURCE_CONTROL, &note);
	FOR_EACH_BIT(label, store->settings.labels) {
		enum rmt_gap gap = note.labels.gap[label];
		if (gap == RMT_GAP_NO_SOURCE || gap == RMT_GAP_READ_ERROR)
			labels |= BIT(label);
	}
	return labels;
}

void note_take(const struct gpu_slot *slot, enum source_id source, struct note *note)
{
	if (cell_take(source == SOURCE_NVML ? &slot->nvml_note : &slot->rm_note, note))
		return;
	*note = (struct note){ .gpu = slot->gpu };
	labels_clear(&note->labels, slot->has_driver ? GAP_PENDING : RMT_GAP_NO_SOURCE);
}

void note_publish(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
		  const struct note *note)
{
	cell_publish(source == SOURCE_NVML ? &slot->nvml_note : &slot->rm_note, note);
	eventcount_signal(&store->eventcount);
}

void gpu_slot_set_state(struct reading_store *store, struct gpu_slot *slot, enum rmt_state state)
{
	if (atomic_exchange(&slot->state, state) != state)
		eventcount_signal(&store->eventcount);
}

void gpu_slot_abandon(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
		      enum rmt_state state, const struct rmt_error *why)
{
	struct note note;
	note_take(slot, source, &note);
	labels_replace_gaps(&note.labels, GAP_PENDING, RMT_GAP_READ_ERROR);
	if (why)
		note.error = *why;
	stopwatch_stop(&slot->sources[source].stopwatch);
	slot->sources[source].oldest_call = 0;
	note_publish(store, slot, source, &note);
	source_slot_clear(store, slot, source, RMT_GAP_READ_ERROR);
	if (source == SOURCE_CONTROL) {
		stopwatch_stop(&slot->sources[SOURCE_PAGE].stopwatch);
		source_slot_clear(store, slot, SOURCE_PAGE, RMT_GAP_READ_ERROR);
		gpu_slot_set_state(store, slot, state);
	}
}

bool gpu_slot_is_registering(const struct reading_store *store, const struct gpu_slot *slot,
			     const struct rmt_reading *reading)
{
	int64_t state = reading->value[RMT_FABRIC_STATE];
	int64_t started = slot->started;
	return started && !reading->gap[RMT_FABRIC_STATE] &&
	       (state == FABRIC_NOT_STARTED || state == FABRIC_IN_PROGRESS) &&
	       reading->measured_ns[RMT_FABRIC_STATE] - started < store->deadlines.stuck / 2;
}

bool gpu_slot_peek(const struct gpu_slot *slot, enum rmt_field field, int64_t *value)
{
	for (enum source_id source = 0; source < SOURCE_COUNT; source++) {
		struct rmt_reading reading;
		source_slot_take(slot, source, &reading);
		if (field < slot->capacity && !reading.gap[field]) {
			*value = reading.value[field];
			return true;
		}
	}
	return false;
}

// SPDX-License-Identifier: MIT
/*
 * A reading store is where sources leave their latest readings, and where readers merge them
 * without a lock. It holds no pointers, so it serves both the library's threads and the commands'
 * worker processes. Each GPU has a gpu_slot, in which each source has a source_slot with one
 * writer.
 */
#pragma once

#include "lib/base/cell.h"
#include "lib/base/deadline.h"
#include "lib/base/eventcount.h"
#include "lib/gpu/labels.h"
#include "lib/telemetry/rise.h"

/* The sources, the most trusted first. A gpu_slot's `nvml_first` holds the exceptions. */
enum source_id {
	SOURCE_CALLER,
	SOURCE_PAGE,
	SOURCE_CONTROL,
	SOURCE_NVML,
	SOURCE_COUNT
};

struct source_slot {
	field_set covers;
	struct stopwatch stopwatch;
	_Atomic int64_t overtaken; /* when a call last came back while a slower one had not */
	_Atomic int64_t
		oldest_call; /* when the longest of its running reads began; 0 if none runs */
	_Atomic uint32_t heartbeats; /* its writer adds one at least each second, between calls */
	_Atomic uint64_t sequence; /* of the cell with its latest reading; see `readings` below */
	CELL(struct rises) rises;
};

/* What a source knows besides a reading. */
struct note {
	struct labels labels; /* GAP_PENDING until they are read */
	struct rmt_error error; /* why the source gives nothing */
	struct gpu gpu;
	char driver_version[64]; /* as the GPU was last opened; empty before */
};

enum {
	STATE_PENDING = UINT8_MAX
};

struct gpu_slot {
	struct gpu gpu;
	bool has_driver; /* false if only the caller's source knows this GPU */
	field_set wanted;
	field_set nvml_first; /* the fields for which NVML is preferred to a control */
	_Atomic uint32_t state; /* enum rmt_state, or STATE_PENDING until the GPU has answered */
	_Atomic bool resting; /* the GPU was closed, so that it may fall asleep or be changed */
	_Atomic bool is_aside; /* it rests because an administrator is changing it */
	_Atomic bool is_unbound; /* the GPU was closed, so that the kernel can unbind it */
	_Atomic bool hurries; /* other sources need not wait for a page that is still pending */
	_Atomic bool doubts_reasons; /* NVML's clock event reasons are preferred to the page's */
	_Atomic int64_t started; /* when our opening last started the GPU; 0 if it always ran */
	_Atomic int64_t firmware_seen; /* when the page last changed */
	_Atomic uint8_t nvml_diagnoses[RMT_FIELD_COUNT]; /* each field's latest fault from NVML */
	CELL(struct note) rm_note, nvml_note;
	CELL(struct rmt_error) page_error; /* why the page gives nothing, or only a part */
	struct source_slot sources[SOURCE_COUNT];
	size_t capacity; /* no wanted field is this high or higher */
	size_t readings_offset; /* from this slot to its part of the store's `readings` */
};

struct store_settings {
	field_set fields;
	field_set nvml_first; /* NVML is preferred for these, as it always is for PCIe throughput */
	unsigned labels;
	enum rmt_sources sources;
	int64_t interval;
	/* Readers come only on ticks, so a value from the tick before is too old for them. */
	bool read_on_ticks;
	bool keeps_first_values; /* no field is read twice, however long the others take */
	bool dismisses_nvml; /* NVML stops for some minutes if only hourly fields need it */
	bool is_single; /* only one reading is taken */
	bool wake;
	/* The page is looked at half as often between ticks, and sources skip idle turns. */
	bool saves_wakeups;
	/*
	 * For a single verdict, the first reading may wait this long to see whether errors rise. It
	 * then also waits for a GPU that is registering with the fabric manager.
	 */
	int64_t error_watch;
	field_set unhurried; /* refreshed at most once a second, whatever their own pace */
};

/* Its owner provides zeroed memory, and sets the settings, deadlines and inventory. */
struct reading_store {
	struct store_settings settings;
	struct deadlines deadlines;
	field_set locks_all_gpus; /* fields whose controls lock all GPUs only on this driver */
	struct inventory inventory; /* all GPUs, since NVML touches them all */
	/* Signals a change of a gap, a state, `first_tick` or `stopped`. */
	struct eventcount eventcount;
	_Atomic int64_t first_tick; /* 0 until the first reading was taken */
	_Atomic bool stopped;
	_Atomic int64_t nvml_dismissed_until;
	size_t slot_count;
	struct gpu_slot slots[RMT_MAX_GPUS];
	/*
	 * The sources' cells. They lie close together and end at each GPU's `capacity`, so fields
	 * that nobody wants cost neither memory nor copying.
	 */
	size_t used_words;
	_Atomic uint64_t
		readings[2 * CELL_WORDS(sizeof(struct rmt_reading)) * SOURCE_COUNT * RMT_MAX_GPUS];
};

/* Adds a GPU, or returns NULL if the store is full. Add all GPUs before any source runs. */
struct gpu_slot *reading_store_add(struct reading_store *store, const struct gpu *gpu,
				   bool has_driver);
/* Ends the wait for the first reading. The sources then read just ahead of each tick. */
void reading_store_start_ticking(struct reading_store *store, int64_t first_tick);
/* Tells every source to end, and does not wait for them. */
void reading_store_stop(struct reading_store *store);
/* Returns the least time between two reads of this field by this source. */
int64_t reading_store_pace(const struct reading_store *store, enum source_id source,
			   enum rmt_field field);
/* These two return whether the settings and the driver allow that source. */
bool reading_store_uses_rm(const struct reading_store *store);
bool reading_store_uses_nvml(const struct reading_store *store);

/*
 * Some calls take every GPU's lock, and so stall all programs on the host. A store's GPUs take
 * turns at them, which keeps them under two a second however many GPUs there are.
 */
enum lock_use {
	LOCK_USE_NVLINK,
	LOCK_USE_RECOVERY,
	LOCK_USE_PROCESSES,
	LOCK_USE_SHARES, /* each process's share of the GPU, or under MIG the count of instances */
	LOCK_USE_COUNT,
	LOCK_USE_NONE = LOCK_USE_COUNT,
};

/* Returns the kind of turn that this source needs to read the field, or LOCK_USE_NONE. */
enum lock_use reading_store_lock_use(const struct reading_store *store, enum source_id source,
				     enum rmt_field field);
/* Returns when this GPU's first turn of this kind comes after the time `after`. */
int64_t reading_store_lock_turn(const struct reading_store *store, const struct gpu_slot *slot,
				enum lock_use use, int64_t after);

/* For readers */

/*
 * How promptly a source answers. Readings give up at the deadline, but a verdict waits longer,
 * since a call may only be waiting for a lock.
 */
enum response {
	RESPONSE_PROMPT,
	RESPONSE_SLOW, /* a call is past the deadline */
	RESPONSE_STUCK, /* it is past `deadlines.stuck` too */
};

/* All that the sources know about one GPU at one moment. */
struct view {
	struct rmt_reading reading;
	struct labels labels;
	struct gpu gpu;
	char driver_version[64]; /* empty unless the GPU was opened */
	struct rmt_error error; /* what is wrong with the GPU, or with its only source */
	bool error_is_nvmls; /* `error` is a copy of `nvml_error` */
	struct rmt_error nvml_error, page_error; /* why a source that was asked gives nothing */
	enum response response; /* the slowest response on this GPU, through any source */
	enum response nvml_response; /* NVML's, including its start, which touches every GPU */
	bool is_starting; /* its worker has not answered yet */
	bool is_resting; /* it is idle, and was closed so that it may fall asleep */
	bool is_aside; /* it was closed while an administrator changes it */
	bool is_registering; /* it has just started, and is registering with the fabric manager */
	struct rises rises;
	int nvml_diagnosis; /* the fault that NVML names instead of answering, as its code; or 0 */
};

/* Returns NVML's code for the fault that it names, or that its check of the infoROM finds; or 0. */
int view_diagnosis(const struct view *view);

/* Returns whether the GPU is outside its fabric only because it started a moment ago. */
bool gpu_slot_is_registering(const struct reading_store *store, const struct gpu_slot *slot,
			     const struct rmt_reading *reading);
/* Returns the GPU's state, which is hung if its main source is late and nothing else answers. */
enum rmt_state gpu_slot_state(const struct reading_store *store, const struct gpu_slot *slot,
			      int64_t now);
/*
 * Merges the sources' latest readings, and returns the fields that may yet change. A value that has
 * grown too old becomes a gap.
 */
field_set gpu_slot_read(const struct reading_store *store, const struct gpu_slot *slot, int64_t now,
			struct rmt_reading *reading);
/* Gives the merged reading, labels, errors and responses. Returns whether more may yet come. */
bool gpu_slot_view(const struct reading_store *store, const struct gpu_slot *slot, int64_t now,
		   struct view *view);
/* Returns until when to wait for the first reading, or 0 if that is complete or overdue. */
int64_t reading_store_unsettled_until(const struct reading_store *store, int64_t now);
/* Returns whether the GPU's first reading still lacks something that may yet come. */
bool gpu_slot_is_unsettled(const struct reading_store *store, const struct gpu_slot *slot,
			   int64_t now);
/* Returns how promptly the source answers, judged by its oldest running call. */
enum response source_slot_response(const struct reading_store *store, const struct gpu_slot *slot,
				   enum source_id source, int64_t now);
/* Returns whether none of the source's calls has come back for a whole deadline. */
bool source_slot_is_late(const struct reading_store *store, const struct gpu_slot *slot,
			 enum source_id source, int64_t now);

/* For sources */

/* Returns the fields for which NVML is preferred to the page. */
field_set gpu_slot_doubts(const struct gpu_slot *slot);
/* Returns the fields that the more trusted sources have left to this one. */
field_set source_slot_needs(const struct gpu_slot *slot, enum source_id source);
/* Returns the wanted labels that RM did not give, and so has left to NVML. */
unsigned gpu_slot_nvml_labels(const struct reading_store *store, const struct gpu_slot *slot);
/*
 * Copies the source's own latest reading; all that it covers is pending at first. Of the fields
 * from the slot's `capacity` on, only the gaps are set.
 */
void source_slot_take(const struct gpu_slot *slot, enum source_id source,
		      struct rmt_reading *reading);
/* Replaces the source's latest reading, and wakes readers if a gap or the state has changed. */
void source_slot_publish(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
			 const struct rmt_reading *reading);
/* As source_slot_publish(), but wakes nobody. */
void source_slot_store(struct gpu_slot *slot, enum source_id source,
		       const struct rmt_reading *reading);
/* Drops the source's values, but keeps its count of errors. */
void source_slot_clear(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
		       enum rmt_gap gap);
/* Starts the source's deadline. Call it before calls that may hang. */
void source_slot_enter(struct reading_store *store, struct gpu_slot *slot, enum source_id source);
/* These two copy and replace the note of SOURCE_CONTROL or SOURCE_NVML. */
void note_take(const struct gpu_slot *slot, enum source_id source, struct note *note);
void note_publish(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
		  const struct note *note);
/* Sets the GPU's state, and wakes readers if it has changed. */
void gpu_slot_set_state(struct reading_store *store, struct gpu_slot *slot, enum rmt_state state);
/* Closes the slot of a source that is dead or will never run. `why` may be NULL. */
void gpu_slot_abandon(struct reading_store *store, struct gpu_slot *slot, enum source_id source,
		      enum rmt_state state, const struct rmt_error *why);
/* Gets the latest value of a field, however old. Returns false if no source has one. */
bool gpu_slot_peek(const struct gpu_slot *slot, enum rmt_field field, int64_t *value);

// SPDX-License-Identifier: MIT
/* The loops that keep a reading store fresh. Each runs until the store stops, and may hang. */
#pragma once

#include <pthread.h>

#include "lib/telemetry/reading_store.h"
#include "lib/telemetry/rm_source.h"
#include "lib/vendor/nvml.h"

/* A function that runs on each turn of an open GPU, under the same deadline as its reads. */
struct poll_hook {
	/* It may be NULL. `is_new` is true on the first call after each opening of the GPU. */
	void (*run)(void *context, size_t slot, const struct rm_source *source, bool is_new);
	void *context;
};

/* Runs one GPU slot that has a driver: its page, its controls and its state. */
void rm_feed_run(struct reading_store *store, struct gpu_slot *slot, struct poll_hook poll_hook);

/* Returns whether some field or label has been left to NVML. */
bool nvml_feed_is_needed(const struct reading_store *store);
/* Runs NVML for the whole store. It loads NVML only once that is needed, unless given `table`. */
void nvml_feed_run(struct reading_store *store, const struct nvml *table);

/*
 * Lets another thread give a source more threads. Initialise the lock, and leave the rest zeroed.
 */
struct source_relief {
	pthread_mutex_t lock;
	struct schedule *schedule;
};

/* How one source fills its slot. */
struct source_service {
	struct reading_store *store;
	struct gpu_slot *slot;
	enum source_id source;
	/* Reads these fields. With none, it only checks that the GPU still answers. */
	void (*read)(void *context, field_set fields, struct rmt_reading *reading);
	void *context;

	/* Each of the rest may be NULL. */
	/* The fields that one call gives together; all if it is NULL. */
	field_set (*group_of)(enum rmt_field field);
	void (*poll_hook)(void *context); /* follows each turn's calls, under the same deadline */
	bool (*should_end)(void *context);
	struct source_relief *relief; /* for a source that can be in several calls at once */
};

/*
 * Reads the fields left to this source, each at its pace and just ahead of the ticks. Returns when
 * the store stops or the service ends, or with the state of a GPU that turned out lost or hung.
 */
enum rmt_state source_serve(const struct source_service *service);
/* Adds a thread if slow calls hold all that the source has. Call it a few times a second. */
void source_relieve(struct source_relief *relief);
/*
 * Returns how long to wait before repeating a call that gave this gap, if the last wait was
 * `pause`. It is 0 after a value.
 */
int64_t pause_after_gap(enum rmt_gap gap, int64_t pause);
/* Sleeps until that time. Returns early, and false, if the store stops. */
bool reading_store_sleep_until(struct reading_store *store, int64_t time);
/* Returns the next moment that is `lead` ahead of a tick. */
int64_t reading_store_next_turn(const struct reading_store *store, int64_t now, int64_t lead);

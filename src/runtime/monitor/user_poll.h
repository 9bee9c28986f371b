// SPDX-License-Identifier: MIT
/*
 * Keeps one GPU's list of processes fresh, from within that GPU's worker. Listing processes takes
 * every GPU's lock, so it is done when the heap changes, and otherwise only in the store's turns.
 */
#pragma once

#include "lib/gpu/users.h"
#include "lib/telemetry/feed.h"

/*
 * One writer fills the list that is not the latest. Unlike a cell it is never copied whole, so
 * only the pages that hold processes cost memory.
 */
struct user_lists {
	_Atomic uint32_t sequence;
	struct user_list {
		int64_t time; /* when it was last known to be right; 0 if the reading failed */
		struct gpu_users users;
	} lists[2];
};

/* The worker's own state. Zero it each time that the GPU is opened. */
struct user_poll {
	struct users_reader reader;
	struct use_history history;
	uint64_t heap_mark; /* as it was at the last listing */
	int64_t last_look, last_listing, last_check, last_ring;
	int64_t last_arrival; /* when the set of processes last changed */
	int64_t listing_pause, ring_pause; /* while the driver refuses */
	enum rmt_gap ring_gap;
};

struct polled_gpu {
	const struct reading_store *store;
	const struct gpu_slot *slot;
	const struct rm_source *source;
	bool in_first_namespace;
};

/*
 * Publishes a fresh list if one is due, and returns whether processes have come or gone. Call it at
 * least twice a second. It may hang.
 */
bool user_poll_run(struct user_poll *poll, const struct polled_gpu *gpu, struct user_lists *lists);

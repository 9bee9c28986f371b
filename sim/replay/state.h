// SPDX-License-Identifier: MIT
/*
 * The state of a replay. Throughout this folder, functions that return an int give 0, a negative
 * errno or SIM_HELD, as those of a struct sim_driver do.
 */
#pragma once

#include "features/record/format.h"
#include "lib/base/abi.h"
#include "sim/machine/machine.h"
#include "sim/replay/timeline.h"

struct replay {
	struct sim_driver driver;
	const struct abi *abi;
	bool has_newer_table; /* for the recorded driver than the recorder had */
	unsigned omissions; /* what the recorder left out */
	struct replay_entry *entries; /* by key */
	size_t entry_count, entry_capacity;
	struct replay_timeline timeline;
	struct replay_block *blocks;

	struct sim_machine *machine;
	struct replay_object *objects;
	uint32_t last_handle;
	struct replay_mapping *mappings;
	struct place_in_tree *tree;
	size_t tree_size;
	json_object *named; /* the unrecorded requests that have been reported */
	uint64_t unrecorded;
};

static inline struct replay *replay_of(struct sim_driver *driver)
{
	return (struct replay *)driver;
}

/* Returns zeroed memory that lasts as long as the replay, or NULL. */
void *replay_keep(struct replay *replay, size_t size);
/* Frees all that replay_keep() has given out. */
void replay_free_kept(struct replay *replay);
/* Counts and reports a request that the recording cannot answer. Returns the error for it. */
__attribute__((format(printf, 2, 3))) int unrecorded(struct replay *replay, const char *format,
						     ...);

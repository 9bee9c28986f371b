// SPDX-License-Identifier: MIT
/* The GPU's address spaces. */
#pragma once

#include "sim/rm/objects/memory.h"

struct rm_block {
	struct rm_range range; /* first, so that it converts; size 0 while it is in no space */
	uint64_t page_sizes; /* a mask of those that have page tables here */
};

struct rm_space {
	unsigned references;
	struct sim_gpu *gpu;
	uint64_t id; /* unique in the run */
	uint64_t start, end;
	bool external; /* its page tables are UVM's */
	bool needs_fixed;
	bool has_directory; /* false while an external space has not been given to UVM */
	struct rm_ranges blocks; /* of struct rm_block: addresses that are taken */
	struct rm_ranges pages; /* of struct rm_gpu_mapping: the page tables */
	struct rm_block firmware;
};

/* An object that memory is mapped into. */
struct rm_mapper {
	struct rm_space *space;
	struct rm_block block; /* a reservation's; otherwise each mapping takes its own */
	uint64_t start, end;
	LIST_HEAD(, rm_gpu_mapping) mappings;
};

struct rm_gpu_mapping {
	struct rm_range range; /* first, so that it converts; whole pages */
	struct rm_block block; /* unless it lies in a reservation */
	struct rm_space *space;
	struct rm_storage *storage;
	uint64_t offset; /* in the storage, of the first page */
	uint64_t address; /* as the caller was told */
	uint64_t page_size;
	bool read_only, snoops;
	/* Both NULL if UVM made it. */
	struct rm_mapper *mapper;
	struct rm_object *memory;
	LIST_ENTRY(rm_gpu_mapping) in_mapper, of_memory;
};

/* space.c */

extern const struct rm_kind rm_space_kind, rm_reservation_kind, rm_address_range_kind;

/* Both take NULL. */
struct rm_space *rm_space_hold(struct rm_space *space);
void rm_space_release(struct rm_space *space);
/*
 * The space that `hVASpace` in the parameters names, or else the default one of call->object's
 * device. With `depend`, call->object is freed along with it.
 */
rm_status rm_named_space(struct rm_call *call, bool depend, struct rm_space **space);
/* Moves the low end up to where RM puts what the caller has not placed. */
struct rm_placement rm_unplaced(struct rm_placement where, bool short_pointers);

/* mapping_gpu.c */

/* Enters a mapping like `draft`, whose place must be free. */
rm_status rm_gpu_mapping_add(struct rm_model *model, const struct rm_gpu_mapping *draft);
void rm_gpu_mapping_remove(struct rm_model *model, struct rm_gpu_mapping *mapping);
/* Unmaps whatever the mapper has there, in whole or in part. With no mapper, what UVM has. */
rm_status rm_gpu_unmap_span(struct rm_model *model, struct rm_space *space,
			    const struct rm_mapper *mapper, uint64_t start, uint64_t size);
rm_status rm_map_dma(struct rm_call *call);
rm_status rm_unmap_dma(struct rm_call *call);

/* control_tables.c */

/* Whether the lowest page table for an address exists. */
bool rm_space_has_table(const struct rm_space *space, uint64_t address);

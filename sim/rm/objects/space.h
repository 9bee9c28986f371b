// SPDX-License-Identifier: MIT
/* The GPU's address spaces. */
#pragma once

#include "sim/rm/objects/memory.h"

struct drv_block {
	struct drv_range range; /* first, so that it converts; size 0 while it is in no space */
	uint64_t page_sizes; /* a mask of those that have page tables here */
};

struct drv_space {
	unsigned references;
	struct sim_gpu *gpu;
	uint64_t id; /* unique in the run */
	uint64_t start, end;
	bool external; /* its page tables are UVM's */
	bool needs_fixed;
	bool has_directory; /* false while an external space has not been given to UVM */
	struct drv_ranges blocks; /* of struct drv_block: addresses that are taken */
	struct drv_ranges pages; /* of struct drv_gpu_mapping: the page tables */
	struct drv_block firmware;
};

/* An object that memory is mapped into. */
struct drv_mapper {
	struct drv_space *space;
	struct drv_block block; /* a reservation's; otherwise each mapping takes its own */
	uint64_t start, end;
	LIST_HEAD(, drv_gpu_mapping) mappings;
};

struct drv_gpu_mapping {
	struct drv_range range; /* first, so that it converts; whole pages */
	struct drv_block block; /* unless it lies in a reservation */
	struct drv_space *space;
	struct drv_storage *storage;
	uint64_t offset; /* in the storage, of the first page */
	uint64_t address; /* as the caller was told */
	uint64_t page_size;
	bool read_only, snoops;
	/* Both NULL if UVM made it. */
	struct drv_mapper *mapper;
	struct drv_object *memory;
	LIST_ENTRY(drv_gpu_mapping) in_mapper, of_memory;
};

/* space.c */

extern const struct drv_kind drv_space_kind, drv_reservation_kind, drv_address_range_kind;

/* Both take NULL. */
struct drv_space *drv_space_hold(struct drv_space *space);
void drv_space_release(struct drv_space *space);
/*
 * The space that `hVASpace` in the parameters names, or else the default one of call->object's
 * device. With `depend`, call->object is freed along with it.
 */
drv_status drv_named_space(struct drv_call *call, bool depend, struct drv_space **space);
/* Moves the low end up to where RM puts what the caller has not placed. */
struct drv_placement drv_unplaced(struct drv_placement where, bool short_pointers);

/* mapping_gpu.c */

/* Enters a mapping like `draft`, whose place must be free. */
drv_status drv_gpu_mapping_add(struct drv_model *model, const struct drv_gpu_mapping *draft);
void drv_gpu_mapping_remove(struct drv_model *model, struct drv_gpu_mapping *mapping);
/* Unmaps whatever the mapper has there, in whole or in part. With no mapper, what UVM has. */
drv_status drv_gpu_unmap_span(struct drv_model *model, struct drv_space *space,
			      const struct drv_mapper *mapper, uint64_t start, uint64_t size);
drv_status drv_map_dma(struct drv_call *call);
drv_status drv_unmap_dma(struct drv_call *call);

/* control_tables.c */

/* Whether the lowest page table for an address exists. */
bool drv_space_has_table(const struct drv_space *space, uint64_t address);

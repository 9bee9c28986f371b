// SPDX-License-Identifier: MIT
/* A GPU address space, its page tables and the mappings in them. */
#pragma once

#include "sim/rm/core/object.h"
#include "sim/rm/objects/storage.h"

/* A range of addresses that is taken. */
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

static inline bool drv_mapper_is_reservation(const struct drv_mapper *mapper)
{
	return mapper->block.range.size;
}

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

enum {
	DRV_TABLE_LEVELS = 4
};

/* A level of tables that can hold pages. Each above the first two is also a directory. */
struct drv_table_level {
	uint64_t page_size, span;
	unsigned entry_size, parent_entry_size;
	enum sim_architecture since;
};

extern const struct drv_table_level drv_table_levels[DRV_TABLE_LEVELS];

/* Whether a level has a table for the address. */
bool drv_level_has_table(const struct drv_space *space, const struct drv_table_level *level,
			 uint64_t address);
/* Whether the lowest page table for an address exists. */
bool drv_space_has_table(const struct drv_space *space, uint64_t address);
/* Enters a mapping like `draft`, whose place must be free. */
drv_status drv_gpu_mapping_add(struct drv_model *model, const struct drv_gpu_mapping *draft);
void drv_gpu_mapping_remove(struct drv_model *model, struct drv_gpu_mapping *mapping);

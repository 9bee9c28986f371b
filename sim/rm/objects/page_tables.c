// SPDX-License-Identifier: MIT
/* The page tables of an address space, and the mappings in them (kern_gmmu.c). */
#include <stdlib.h>

#include "sim/rm/objects/page_tables.h"

const struct drv_table_level drv_table_levels[DRV_TABLE_LEVELS] = {
	{ DRV_PAGE_SIZE, DRV_HUGE_PAGE, 8, 16 },
	{ DRV_BIG_PAGE, DRV_HUGE_PAGE, 8, 16 },
	{ DRV_HUGE_PAGE, DRV_GIANT_PAGE, 16, 8 },
	{ DRV_GIANT_PAGE, 256 * GIB, 8, 8, SIM_AMPERE },
};

/* A table exists where a reservation or a mapping needs it. */
bool drv_level_has_table(const struct drv_space *space, const struct drv_table_level *level,
			 uint64_t address)
{
	uint64_t start = round_down(address, level->span);
	const struct drv_range *range = drv_ranges_overlap(&space->blocks, start, level->span);
	if (space->gpu->chip.architecture < level->since || !range)
		return false;
	if (level->page_size >= DRV_HUGE_PAGE)
		return true;
	for (; range && range->start < start + level->span;
	     range = drv_ranges_next(&space->blocks, range))
		if (((const struct drv_block *)range)->page_sizes & level->page_size)
			return true;
	for (range = drv_ranges_from(&space->pages, start);
	     range && range->start < start + level->span;
	     range = drv_ranges_next(&space->pages, range))
		if (((const struct drv_gpu_mapping *)range)->page_size == level->page_size)
			return true;
	return false;
}

bool drv_space_has_table(const struct drv_space *space, uint64_t address)
{
	return drv_level_has_table(space, &drv_table_levels[0], address) ||
	       drv_level_has_table(space, &drv_table_levels[1], address);
}

drv_status drv_gpu_mapping_add(struct drv_model *model, const struct drv_gpu_mapping *draft)
{
	struct drv_gpu_mapping *mapping = malloc(sizeof(*mapping));
	if (!mapping)
		return DRV_NO_MEMORY;
	*mapping = *draft;
	mapping->block = (struct drv_block){ .page_sizes = mapping->page_size };
	if (!mapping->mapper || !drv_mapper_is_reservation(mapping->mapper))
		mapping->block.range = mapping->range;
	if (mapping->mapper) {
		LIST_INSERT_HEAD(&mapping->mapper->mappings, mapping, in_mapper);
		LIST_INSERT_HEAD(&mapping->memory->gpu_mappings, mapping, of_memory);
	}
	drv_ranges_insert(&draft->space->pages, &mapping->range);
	if (mapping->block.range.size)
		drv_ranges_insert(&draft->space->blocks, &mapping->block.range);
	drv_storage_hold(draft->storage);
	model->gpu_mapping_count++;
	return DRV_OK;
}

void drv_gpu_mapping_remove(struct drv_model *model, struct drv_gpu_mapping *mapping)
{
	if (mapping->block.range.size)
		drv_ranges_remove(&mapping->space->blocks, &mapping->block.range);
	drv_ranges_remove(&mapping->space->pages, &mapping->range);
	drv_storage_release(mapping->storage);
	if (mapping->mapper) {
		LIST_REMOVE(mapping, in_mapper);
		LIST_REMOVE(mapping, of_memory);
	}
	model->gpu_mapping_count--;
	free(mapping);
}

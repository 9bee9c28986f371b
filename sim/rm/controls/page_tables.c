// SPDX-License-Identifier: MIT
/* Controls that show a space's page tables (dma.c, gpu_vaspace.c, kern_gmmu.c). */
#include <string.h>

#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/space.h"

#define PTE_FLAG "NV0080_CTRL_DMA_PTE_INFO_PARAMS_FLAGS_"
#define PDE_INFO "NV0080_CTRL_DMA_GET_PDE_INFO_PARAMS_"

static void describe_page(struct abi_view block, const struct drv_gpu_mapping *mapping)
{
	const struct abi *abi = block.abi;
	const char *aperture =
		mapping->snoops ? "SYSTEM_COHERENT_MEMORY" : "SYSTEM_NON_COHERENT_MEMORY";
	if (mapping->storage->place == DRV_VIDEO)
		aperture = "VIDEO_MEMORY";
	abi_set(block, "kind", abi_const(abi, "NV_MMU_PTE_KIND_GENERIC_MEMORY"));
	abi_set(block, "pteFlags",
		abi_bits_put(abi, PTE_FLAG "VALID", true) |
			drv_choice(abi, PTE_FLAG "APERTURE", aperture) |
			abi_bits_put(abi, PTE_FLAG "GPU_CACHED", mapping->storage->gpu_cached) |
			abi_bits_put(abi, PTE_FLAG "READ_ONLY", mapping->read_only));
}

static void clear_blocks(struct abi_view params)
{
	size_t size = 0;
	uint8_t *blocks = abi_bytes(params, "pteBlocks", &size);
	memset(blocks, 0, size);
}

/* There is a block for each table above the address, smallest pages first. At most one is valid. */
static drv_status get_pte_info(struct drv_call *call)
{
	struct drv_space *space = NULL;
	drv_status status = drv_named_space(call, false, &space);
	if (status)
		return status;
	uint64_t address = abi_get(call->params, "gpuAddr");
	const struct drv_gpu_mapping *mapping =
		(const struct drv_gpu_mapping *)drv_ranges_find(&space->pages, address);
	size_t count = 0;
	clear_blocks(call->params);
	for (const struct drv_table_level *level = drv_table_levels;
	     level < drv_table_levels + DRV_TABLE_LEVELS; level++) {
		if (space->external || !drv_level_has_table(space, level, address))
			continue;
		struct abi_view block = abi_at(call->params, "pteBlocks", count++);
		abi_set(block, "pageSize", level->page_size);
		abi_set(block, "pteEntrySize", level->entry_size);
		if (mapping && mapping->page_size == level->page_size)
			describe_page(block, mapping);
	}
	return count || abi_get(call->params, "skipVASpaceInit") ? DRV_OK
								 : "NV_ERR_INVALID_REQUEST";
}

/* Tables hold no bytes here. Each has a steady address in the lowest GiB of video memory. */
static uint64_t table_address(const struct drv_space *space, uint64_t key)
{
	uint64_t mixed = (key + (space->id << 48) + space->id) * UINT64_C(0x9e3779b97f4a7c15);
	return MIB + (mixed >> 47) * DRV_PAGE_SIZE;
}

static drv_status get_pde_info(struct drv_call *call)
{
	struct drv_space *space = NULL;
	drv_status status = drv_named_space(call, false, &space);
	if (status)
		return status;
	uint64_t address = abi_get(call->params, "gpuAddr");
	if (space->external || !drv_ranges_find(&space->blocks, address))
		return "NV_ERR_INVALID_EVENT";
	size_t count = 0;
	clear_blocks(call->params);
	for (const struct drv_table_level *level = drv_table_levels;
	     level < drv_table_levels + DRV_TABLE_LEVELS; level++) {
		if (!drv_level_has_table(space, level, address))
			continue;
		uint64_t start = round_down(address, level->span);
		if (!count) {
			abi_set(call->params, "pdeVirtAddr", start);
			abi_set(call->params, "pdeEntrySize", level->parent_entry_size);
		}
		struct abi_view block = abi_at(call->params, "pteBlocks", count++);
		abi_set(block, "pageSize", level->page_size);
		abi_set(block, "ptePhysAddr", table_address(space, start + level->page_size));
		abi_set(block, "pteEntrySize", level->entry_size);
		abi_set(block, "pdeVASpaceSize", level->span);
		abi_set(block, "pteAddrSpace",
			abi_const(call->abi, PDE_INFO "PTE_ADDR_SPACE_VIDEO_MEMORY"));
	}
	abi_set(call->params, "pdbAddr", table_address(space, 0));
	abi_set(call->params, "pdeAddrSpace",
		abi_const(call->abi, PDE_INFO "PDE_ADDR_SPACE_VIDEO_MEMORY"));
	return DRV_OK;
}

const struct drv_control_handler drv_table_controls[] = {
	{ "NV0080_CTRL_CMD_DMA_GET_PTE_INFO", get_pte_info },
	{ "NV0080_CTRL_CMD_DMA_GET_PDE_INFO", get_pde_info },
	{ 0 },
};

// SPDX-License-Identifier: MIT
/* Controls on a memory object (mem_ctrl.c). */
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/memory.h"

#define INFO "NV0041_CTRL_SURFACE_INFO_"
#define SPACE_TYPE "NV0000_CTRL_CMD_CLIENT_GET_ADDR_SPACE_TYPE_"

static const struct drv_storage *storage_of(const struct drv_call *call)
{
	return drv_storage_of(call->object->client, call->object->handle);
}

static uint64_t space_type(const struct abi *abi, const struct drv_storage *storage)
{
	return drv_const(abi, SPACE_TYPE, storage->place == DRV_VIDEO ? "VIDMEM" : "SYSMEM");
}

static drv_status get_info(struct drv_call *call)
{
	const struct abi *abi = call->abi;
	const struct drv_storage *storage = storage_of(call);
	if (!abi_get(call->params, "surfaceInfoListSize"))
		return DRV_OK;
	uint64_t shown_attributes = drv_bits(abi, INFO, "PHYS_ATTR_PAGE_SIZE", UINT64_MAX) |
				    drv_bits(abi, INFO, "PHYS_ATTR_CPU_COHERENCY", UINT64_MAX);
	if (storage->place == DRV_CALLER)
		shown_attributes = 0;
	const struct drv_info known[] = {
		{ "ATTRS", 0 },
		{ "COMPR_COVERAGE", 0 },
		{ "PHYS_SIZE",
		  (sim_value)(storage->size / abi_const(abi, INFO "PHYS_SIZE_SCALE_FACTOR")) },
		{ "PHYS_SIZE_LO", (sim_value)(storage->size & UINT32_MAX) },
		{ "PHYS_SIZE_HI", (sim_value)(storage->size >> 32) },
		{ "PHYS_ATTR", (sim_value)(storage->attributes & shown_attributes) },
		{ "ADDR_SPACE_TYPE", (sim_value)space_type(abi, storage) },
	};
	const struct drv_info_list list = { .count_member = "surfaceInfoListSize",
					    .list_member = "surfaceInfoList",
					    .prefix = INFO "INDEX_",
					    .known = known,
					    .known_count = COUNT(known) };
	return drv_answer_info_list(call, &list);
}

static drv_status get_page_size(struct drv_call *call)
{
	abi_set(call->params, "pageSize", storage_of(call)->page_size);
	return DRV_OK;
}

/* The offset goes in, and the physical address comes out. */
static drv_status get_physical(struct drv_call *call)
{
	const struct drv_storage *storage = storage_of(call);
	uint64_t offset = abi_get(call->params, "memOffset");
	if (offset >= storage->size)
		return DRV_INVALID_ARGUMENT;
	uint64_t piece = storage->contiguous ? storage->size : storage->page_size;
	abi_set(call->params, "memOffset", storage->physical.start + offset);
	abi_set(call->params, "contigSegmentSize", piece - offset % piece);
	abi_set(call->params, "memFormat", abi_const(call->abi, "NV_MMU_PTE_KIND_GENERIC_MEMORY"));
	abi_set(call->params, "memAperture",
		drv_const(call->abi, "NV0041_CTRL_CMD_GET_SURFACE_PHYS_ATTR_APERTURE_",
			  storage->place == DRV_VIDEO ? "VIDMEM" : "SYSMEM"));
	abi_set(call->params, "gpuCacheAttr",
		drv_const(call->abi, "NV0041_CTRL_GET_SURFACE_PHYS_ATTR_GPU_",
			  storage->gpu_cached ? "CACHED" : "UNCACHED"));
	return DRV_OK;
}

/* (client_resource.c) */
static drv_status get_space_type(struct drv_call *call)
{
	const struct drv_storage *storage =
		drv_storage_of(call->object, abi_get(call->params, "hObject"));
	if (!storage)
		return DRV_NOT_FOUND;
	abi_set(call->params, "addrSpaceType", space_type(call->abi, storage));
	return DRV_OK;
}

const struct drv_control_handler drv_surface_controls[] = {
	{ "NV0041_CTRL_CMD_GET_SURFACE_INFO", get_info },
	{ "NV0041_CTRL_CMD_GET_MEM_PAGE_SIZE", get_page_size },
	{ "NV0041_CTRL_CMD_GET_SURFACE_PHYS_ATTR", get_physical },
	{ "NV0000_CTRL_CMD_CLIENT_GET_ADDR_SPACE_TYPE", get_space_type },
	{ 0 },
};

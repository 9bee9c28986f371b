// SPDX-License-Identifier: MIT
/* Controls about video memory (kern_mem_sys_ctrl.c). */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/condition.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/mig.h"

#define FB_INDEX "NV2080_CTRL_FB_INFO_INDEX_"
#define FB_CAP "NV0080_CTRL_FB_CAPS_"

/* A GPU that shares the system's memory answers 0. */
static sim_value kib(sim_value bytes)
{
	return sim_or(bytes, 0) / (int64_t)KIB;
}

/* Under MIG, only the size of the whole memory is open to all. */
static drv_status check_index(const struct drv_call *call, uint64_t index)
{
	if (drv_mig_monitors(call) || drv_mig_profiles(call) ||
	    index == abi_const(call->abi, FB_INDEX "TOTAL_RAM_SIZE") ||
	    index == abi_const(call->abi, FB_INDEX "RAM_SIZE"))
		return DRV_OK;
	return DRV_NO_PERMISSION;
}

static drv_status get_info(struct drv_call *call)
{
	const struct sim_gpu *gpu = call->gpu;
	struct sim_memory memory = sim_gpu_memory(gpu), bar1 = sim_gpu_bar1(gpu);
	sim_value heap_kib = kib(memory.used) + kib(memory.free);
	const struct drv_info known[] = {
		{ "HEAP_FREE", kib(memory.free) },
		{ "HEAP_SIZE", heap_kib },
		{ "TOTAL_RAM_SIZE", kib(gpu->memory.total) },
		{ "BAR1_SIZE", kib(gpu->bar1.total) },
		{ "BAR1_AVAIL_SIZE", kib(bar1.free) },
		{ "BAR1_MAX_CONTIGUOUS_AVAIL_SIZE", kib(bar1.free) },
		{ "RAM_SIZE", kib(gpu->memory.total) },
		{ "USABLE_RAM_SIZE", heap_kib },
		{ "LARGEST_FREE_REGION_SIZE_KB", kib(memory.free) },
		{ "BUS_WIDTH", gpu->chip.memory_bus_bits },
		{ "L2CACHE_SIZE", gpu->chip.l2_bytes },
		{ "FB_TAX_SIZE_KB", 0 },
		{ "NUMA_NODE_ID", UINT32_MAX }, /* the memory is no node of the system's */
		{ "IS_ZERO_FB", !sim_has(gpu->memory.total) },
	};
	const struct drv_info_list list = { .count_member = "fbInfoListSize",
					    .list_member = "fbInfoList",
					    .max_count = "NV2080_CTRL_FB_INFO_MAX_LIST_SIZE",
					    .prefix = FB_INDEX,
					    .known = known,
					    .known_count = COUNT(known),
					    .check = check_index };
	return drv_answer_info_list(call, &list);
}

/* (mem_mgr_ctrl.c) */
static void fill_caps(const struct drv_call *call, uint8_t *table, size_t size)
{
	const struct sim_gpu *gpu = call->gpu;
	bool shares_memory = !sim_has(gpu->memory.total) && gpu->chip.architecture >= SIM_BLACKWELL;
	bool scrubs =
		!call->model->machine->faults.no_scrub && gpu->virtualization != SIM_VGPU_HOST;
	const struct drv_info caps[] = {
		{ FB_CAP "SUPPORT_RENDER_TO_SYSMEM", true },
		{ FB_CAP "BLOCKLINEAR", true },
		{ FB_CAP "BLOCKLINEAR_GOBS_512", true },
		{ FB_CAP "SUPPORT_CACHED_SYSMEM", true },
		{ FB_CAP "SUPPORT_SCANOUT_FROM_SYSMEM", shares_memory },
		{ FB_CAP "SUPPORT_SYSMEM_COMPRESSION", shares_memory },
		{ FB_CAP "GENERIC_PAGE_KIND", gpu->chip.architecture >= SIM_TURING },
		{ FB_CAP "VIDMEM_ALLOCS_ARE_CLEARED", scrubs },
		{ FB_CAP "PARTIAL_UNMAP", true },
	};
	memset(table, 0, size);
	for (size_t i = 0; i < COUNT(caps); i++)
		if (caps[i].value)
			drv_set_cap(call->abi, caps[i].name, table, size);
}

static drv_status get_caps(struct drv_call *call)
{
	size_t size = 0;
	uint8_t *table = abi_bytes(call->params, "capsTbl", &size);
	fill_caps(call, table, size);
	return DRV_OK;
}

static drv_status get_caps_by_pointer(struct drv_call *call)
{
	uint8_t table[16];
	size_t size = MIN(abi_const(call->abi, FB_CAP "TBL_SIZE"), sizeof(table));
	uint64_t address = abi_get(call->params, "capsTbl");
	if (abi_get(call->params, "capsTblSize") != size || !address)
		return DRV_INVALID_ARGUMENT;
	fill_caps(call, table, size);
	return drv_copy_out(call, address, table, size);
}

/* The simulated GPU has no cache, so memory is always up to date. */
static drv_status flush_cache(struct drv_call *call)
{
	return abi_get(call->params, "addressArraySize") <= abi_count(call->params, "addressArray")
		       ? DRV_OK
		       : DRV_INVALID_ARGUMENT;
}

const struct drv_control_handler drv_memory_controls[] = {
	{ "NV0080_CTRL_CMD_FB_GET_CAPS", get_caps_by_pointer },
	{ "NV0080_CTRL_CMD_FB_GET_CAPS_V2", get_caps },
	{ "NV2080_CTRL_CMD_FB_FLUSH_GPU_CACHE", flush_cache },
	{ "NV2080_CTRL_CMD_FB_GET_INFO", get_info },
	{ "NV2080_CTRL_CMD_FB_GET_INFO_V2", get_info },
	{ 0 },
};

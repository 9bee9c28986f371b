// SPDX-License-Identifier: MIT
/* Controls about video memory and its errors (kern_mem_sys_ctrl.c). */
#include <string.h>

#include "sim/rm/internal.h"

#define FB_INDEX "NV2080_CTRL_FB_INFO_INDEX_"
#define FB_CAP "NV0080_CTRL_FB_CAPS_"
#define REMAP_FLAG "NV2080_CTRL_FB_GET_REMAPPED_ROWS_FLAGS_"

/* A GPU that shares the system's memory answers 0. */
static sim_value kib(sim_value bytes)
{
	return sim_or(bytes, 0) / (int64_t)KIB;
}

/* Under MIG, only the size of the whole memory is open to all. */
static rm_status check_index(const struct rm_call *call, uint64_t index)
{
	if (rm_mig_monitors(call) || rm_mig_profiles(call) ||
	    index == abi_const(call->abi, FB_INDEX "TOTAL_RAM_SIZE") ||
	    index == abi_const(call->abi, FB_INDEX "RAM_SIZE"))
		return RM_OK;
	return RM_NO_PERMISSION;
}

static rm_status get_info(struct rm_call *call)
{
	const struct sim_gpu *gpu = call->gpu;
	struct sim_memory memory = sim_gpu_memory(gpu), bar1 = sim_gpu_bar1(gpu);
	sim_value heap_kib = kib(memory.used) + kib(memory.free);
	const struct rm_info known[] = {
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
	const struct rm_info_list list = { .count_member = "fbInfoListSize",
					   .list_member = "fbInfoList",
					   .max_count = "NV2080_CTRL_FB_INFO_MAX_LIST_SIZE",
					   .prefix = FB_INDEX,
					   .known = known,
					   .known_count = COUNT(known),
					   .check = check_index };
	return rm_answer_info_list(call, &list);
}

/* (mem_mgr_ctrl.c) */
static void fill_caps(const struct rm_call *call, uint8_t *table, size_t size)
{
	const struct sim_gpu *gpu = call->gpu;
	bool shares_memory = !sim_has(gpu->memory.total) && gpu->chip.architecture >= SIM_BLACKWELL;
	bool scrubs =
		!call->model->machine->faults.no_scrub && gpu->virtualization != SIM_VGPU_HOST;
	const struct rm_info caps[] = {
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
			rm_set_cap(call->abi, caps[i].name, table, size);
}

static rm_status get_caps(struct rm_call *call)
{
	size_t size = 0;
	uint8_t *table = abi_bytes(call->params, "capsTbl", &size);
	fill_caps(call, table, size);
	return RM_OK;
}

static rm_status get_caps_by_pointer(struct rm_call *call)
{
	uint8_t table[16];
	size_t size = MIN(abi_const(call->abi, FB_CAP "TBL_SIZE"), sizeof(table));
	uint64_t address = abi_get(call->params, "capsTbl");
	if (abi_get(call->params, "capsTblSize") != size || !address)
		return RM_INVALID_ARGUMENT;
	fill_caps(call, table, size);
	return rm_copy_out(call, address, table, size);
}

/* The configuration is the one that holds from the next reset. */
static rm_status get_ecc_configuration(struct rm_call *call)
{
	const struct sim_ecc *ecc = &call->gpu->ecc;
	if (!sim_has(ecc->enabled))
		return RM_NOT_SUPPORTED;
	abi_set(call->params, "currentConfiguration",
		(uint64_t)sim_or(ecc->pending_enabled, ecc->enabled));
	abi_set(call->params, "defaultConfiguration", call->gpu->data_center);
	return RM_OK;
}

static void fill_unit(struct abi_view unit, bool enabled, int64_t corrected, int64_t uncorrected)
{
	abi_set(unit, "supported", true);
	abi_set(unit, "enabled", enabled);
	abi_set(unit, "scrubComplete", enabled);
	abi_set(unit, "sbe.count", (uint64_t)corrected);
	abi_set(unit, "dbe.count", (uint64_t)uncorrected);
}

/* Which unit is which is not public, so only the sums over all units mean anything. */
static rm_status get_ecc_status(struct rm_call *call)
{
	struct sim_ecc ecc = sim_gpu_ecc(call->gpu);
	if (!sim_has(ecc.enabled))
		return RM_NOT_SUPPORTED;
	int64_t corrected = sim_or(ecc.since_load.total_corrected, 0);
	int64_t uncorrected = sim_or(ecc.since_load.total_uncorrected, 0);
	int64_t dram_corrected = sim_or(ecc.since_load.dram_corrected, 0);
	int64_t dram_uncorrected = sim_or(ecc.since_load.dram_uncorrected, 0);
	memset(call->params.bytes, 0, call->params.type->size);
	fill_unit(abi_at(call->params, "units", 2), ecc.enabled, MAX(corrected - dram_corrected, 0),
		  MAX(uncorrected - dram_uncorrected, 0));
	fill_unit(abi_at(call->params, "units", 3), ecc.enabled, dram_corrected, dram_uncorrected);
	return RM_OK;
}

static rm_status get_remapped_rows(struct rm_call *call)
{
	struct sim_row_remap remap = sim_gpu_row_remap(call->gpu);
	if (!sim_has(remap.corrected) || !sim_has(remap.uncorrected))
		return RM_NOT_SUPPORTED;
	memset(call->params.bytes, 0, call->params.type->size);
	size_t count = MIN((size_t)remap.corrected + (size_t)remap.uncorrected,
			   abi_count(call->params, "entries"));
	for (size_t i = 0; i < count; i++)
		abi_set(abi_at(call->params, "entries", i), "source",
			rm_const(call->abi, "NV2080_CTRL_FB_REMAPPED_ROW_SOURCE_",
				 i < (size_t)remap.corrected ? "SBE_FIELD" : "DBE_FIELD"));
	abi_set(call->params, "entryCount", count);
	abi_set(call->params, "flags",
		abi_bits_put(call->abi, REMAP_FLAG "PENDING", sim_or(remap.pending, 0) != 0) |
			abi_bits_put(call->abi, REMAP_FLAG "FAILURE",
				     sim_or(remap.failed, 0) != 0));
	return RM_OK;
}

static rm_status get_remap_histogram(struct rm_call *call)
{
	struct sim_row_remap remap = sim_gpu_row_remap(call->gpu);
	const struct rm_info banks[] = {
		{ "NO_REMAPPED_ROWS", remap.banks_max },
		{ "SINGLE_REMAPPED_ROW", remap.banks_high },
		{ "MIXED_REMAPPED_REMAINING_ROWS", remap.banks_partial },
		{ "SINGLE_REMAINING_ROW", remap.banks_low },
		{ "MAX_REMAPPED_ROWS", remap.banks_none },
	};
	for (size_t i = 0; i < COUNT(banks); i++) {
		if (!sim_has(banks[i].value))
			return RM_NOT_SUPPORTED;
		abi_set_at(call->params, "histogram",
			   rm_const(call->abi, "NV2080_CTRL_FB_HISTOGRAM_IDX_", banks[i].name),
			   (uint64_t)banks[i].value);
	}
	return RM_OK;
}

static rm_status get_recovery_action(struct rm_call *call)
{
	static const char *const names[] = { "NONE", "GPU_RESET", "NODE_REBOOT", "DRAIN_P2P",
					     "DRAIN_AND_RESET" };
	sim_value action = sim_or(sim_gpu_recovery(call->model->machine, call->gpu), 0);
	abi_set(call->params, "action",
		rm_const(call->abi, "NV2080_CTRL_GPU_RECOVERY_ACTION_", names[action]));
	return RM_OK;
}

/* The simulated GPU has no cache, so memory is always up to date. */
static rm_status flush_cache(struct rm_call *call)
{
	return abi_get(call->params, "addressArraySize") <= abi_count(call->params, "addressArray")
		       ? RM_OK
		       : RM_INVALID_ARGUMENT;
}

const struct rm_control rm_memory_controls[] = {
	{ "NV0080_CTRL_CMD_FB_GET_CAPS", get_caps_by_pointer },
	{ "NV0080_CTRL_CMD_FB_GET_CAPS_V2", get_caps },
	{ "NV2080_CTRL_CMD_FB_FLUSH_GPU_CACHE", flush_cache },
	{ "NV2080_CTRL_CMD_FB_GET_INFO", get_info },
	{ "NV2080_CTRL_CMD_FB_GET_INFO_V2", get_info },
	{ "NV2080_CTRL_CMD_GPU_QUERY_ECC_CONFIGURATION", get_ecc_configuration },
	{ "NV2080_CTRL_CMD_GPU_QUERY_ECC_STATUS", get_ecc_status },
	{ "NV2080_CTRL_CMD_FB_GET_REMAPPED_ROWS", get_remapped_rows },
	{ "NV2080_CTRL_CMD_FB_GET_ROW_REMAPPER_HISTOGRAM", get_remap_histogram },
	{ "NV2080_CTRL_CMD_GPU_GET_RECOVERY_ACTION", get_recovery_action },
	{ 0 },
};

// SPDX-License-Identifier: MIT
/* Controls about memory errors, and what is done about them (ctrl2080ecc.h, ctrl2080fb.h). */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/condition.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/page/encodings.h"

#define REMAP_FLAG "NV2080_CTRL_FB_GET_REMAPPED_ROWS_FLAGS_"
#define OFFLINED "NV2080_CTRL_FB_OFFLINED_PAGES_"

/* The configuration is the one that holds from the next reset. */
static drv_status get_ecc_configuration(struct drv_call *call)
{
	struct sim_ecc ecc = sim_gpu_ecc(call->gpu);
	if (!sim_has(ecc.enabled))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, "currentConfiguration",
		(uint64_t)sim_or(ecc.pending_enabled, ecc.enabled));
	abi_set(call->params, "defaultConfiguration", call->gpu->data_center);
	return DRV_OK;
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
static drv_status get_ecc_status(struct drv_call *call)
{
	struct sim_ecc ecc = sim_gpu_ecc(call->gpu);
	if (!sim_has(ecc.enabled))
		return DRV_NOT_SUPPORTED;
	int64_t corrected = sim_or(ecc.since_load.total_corrected, 0);
	int64_t uncorrected = sim_or(ecc.since_load.total_uncorrected, 0);
	int64_t dram_corrected = sim_or(ecc.since_load.dram_corrected, 0);
	int64_t dram_uncorrected = sim_or(ecc.since_load.dram_uncorrected, 0);
	memset(call->params.bytes, 0, call->params.type->size);
	fill_unit(abi_at(call->params, "units", 2), ecc.enabled, MAX(corrected - dram_corrected, 0),
		  MAX(uncorrected - dram_uncorrected, 0));
	fill_unit(abi_at(call->params, "units", 3), ecc.enabled, dram_corrected, dram_uncorrected);
	return DRV_OK;
}

static drv_status get_remapped_rows(struct drv_call *call)
{
	struct sim_row_remap remap = sim_gpu_row_remap(call->gpu);
	if (!sim_has(remap.corrected) || !sim_has(remap.uncorrected))
		return DRV_NOT_SUPPORTED;
	memset(call->params.bytes, 0, call->params.type->size);
	size_t count = MIN((size_t)remap.corrected + (size_t)remap.uncorrected,
			   abi_count(call->params, "entries"));
	for (size_t i = 0; i < count; i++)
		abi_set(abi_at(call->params, "entries", i), "source",
			drv_const(call->abi, "NV2080_CTRL_FB_REMAPPED_ROW_SOURCE_",
				  i < (size_t)remap.corrected ? "SBE_FIELD" : "DBE_FIELD"));
	abi_set(call->params, "entryCount", count);
	abi_set(call->params, "flags",
		abi_bits_put(call->abi, REMAP_FLAG "PENDING", sim_or(remap.pending, 0) != 0) |
			abi_bits_put(call->abi, REMAP_FLAG "FAILURE",
				     sim_or(remap.failed, 0) != 0));
	return DRV_OK;
}

static drv_status get_remap_histogram(struct drv_call *call)
{
	struct sim_row_remap remap = sim_gpu_row_remap(call->gpu);
	const struct drv_info banks[] = {
		{ "NO_REMAPPED_ROWS", remap.banks_max },
		{ "SINGLE_REMAPPED_ROW", remap.banks_high },
		{ "MIXED_REMAPPED_REMAINING_ROWS", remap.banks_partial },
		{ "SINGLE_REMAINING_ROW", remap.banks_low },
		{ "MAX_REMAPPED_ROWS", remap.banks_none },
	};
	for (size_t i = 0; i < COUNT(banks); i++) {
		if (!sim_has(banks[i].value))
			return DRV_NOT_SUPPORTED;
		abi_set_at(call->params, "histogram",
			   drv_const(call->abi, "NV2080_CTRL_FB_HISTOGRAM_IDX_", banks[i].name),
			   (uint64_t)banks[i].value);
	}
	return DRV_OK;
}

static drv_status get_recovery_action(struct drv_call *call)
{
	static const char *const names[] = {
		"NONE",	     "GPU_RESET",	"NODE_REBOOT",
		"DRAIN_P2P", "DRAIN_AND_RESET", [SIM_RECOVERY_BUS_RESET] = "BUS_RESET"
	};
	sim_value action = sim_or(sim_gpu_recovery(call->model->machine, call->gpu), 0);
	abi_set(call->params, "action",
		drv_const(call->abi, "NV2080_CTRL_GPU_RECOVERY_ACTION_", names[action]));
	return DRV_OK;
}

static drv_status answer_counts(struct drv_call *call,
				void (*fill)(struct abi_view view, const struct sim_ecc *ecc))
{
	struct sim_ecc ecc = sim_gpu_ecc(call->gpu);
	if (ecc.enabled != 1 || !sim_has(ecc.lifetime.total_corrected))
		return DRV_NOT_SUPPORTED;
	memset(call->params.bytes, 0, call->params.type->size);
	fill(call->params, &ecc);
	return DRV_OK;
}

static drv_status get_volatile_counts(struct drv_call *call)
{
	return answer_counts(call, drv_fill_volatile_ecc);
}

static drv_status get_aggregate_counts(struct drv_call *call)
{
	return answer_counts(call, drv_fill_aggregate_ecc);
}

/* The page that waits is the last one, and those of uncorrected errors come last. */
static drv_status get_retired_pages(struct drv_call *call)
{
	struct sim_retired_pages pages = sim_gpu_retired_pages(call->gpu);
	if (!sim_has(pages.corrected) || !sim_has(pages.uncorrected))
		return DRV_NOT_SUPPORTED;
	bool pending = pages.pending == 1;
	memset(call->params.bytes, 0, call->params.type->size);
	size_t count = MIN((size_t)(pages.corrected + pages.uncorrected),
			   abi_count(call->params, "offlined"));
	for (size_t i = 0; i < count; i++) {
		struct abi_view page = abi_at(call->params, "offlined", i);
		bool uncorrected = i >= (size_t)pages.corrected;
		struct sim_listed_page listed = sim_retired_page(
			call->gpu, uncorrected,
			(uint32_t)(i - (uncorrected ? (size_t)pages.corrected : 0)));
		abi_set(page, "pageAddressWithEccOn", (uint64_t)listed.address);
		abi_set(page, "pageAddressWithEccOff", (uint64_t)listed.address);
		abi_set(page, "timestamp", (uint64_t)listed.time_s);
		abi_set(page, "source",
			drv_const(call->abi, OFFLINED "SOURCE_DPR_",
				  uncorrected ? "DBE" : "MULTIPLE_SBE"));
		abi_set(page, "status",
			drv_const(call->abi, OFFLINED "STATUS_",
				  pending && i + 1 == count ? "PENDING_RETIREMENT" : "OK"));
	}
	abi_set(call->params, "validEntries", count);
	abi_set(call->params, "bRetirementPending", pending);
	abi_set(call->params, "retirementPending",
		drv_bits(call->abi, "NV2080_CTRL_FB_GET_OFFLINED_PAGES_RETIREMENT_PENDING_",
			 pages.uncorrected ? "DBE" : "SBE", pending));
	return DRV_OK;
}

static drv_status get_repair_status(struct drv_call *call)
{
	struct sim_ecc ecc = sim_gpu_ecc(call->gpu);
	if (!sim_has(ecc.channel_repair_pending) && !sim_has(ecc.tpc_repair_pending))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, "bChannelRepairPending", ecc.channel_repair_pending == 1);
	abi_set(call->params, "bTpcRepairPending", ecc.tpc_repair_pending == 1);
	return DRV_OK;
}

static drv_status get_unrepairable_flag(struct drv_call *call)
{
	sim_value unrepairable = sim_gpu_ecc(call->gpu).unrepairable;
	if (!sim_has(unrepairable))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, "bUnrepairableMemory", unrepairable == 1);
	return DRV_OK;
}

const struct drv_control_handler drv_ecc_controls[] = {
	{ "NV2080_CTRL_CMD_ECC_GET_REPAIR_STATUS", get_repair_status },
	{ "NV2080_CTRL_CMD_ECC_GET_UNREPAIRABLE_MEMORY_FLAG", get_unrepairable_flag },
	{ "NV2080_CTRL_CMD_ECC_GET_VOLATILE_COUNTS", get_volatile_counts },
	{ "NV2080_CTRL_CMD_ECC_GET_CLIENT_EXPOSED_COUNTERS", get_aggregate_counts },
	{ "NV2080_CTRL_CMD_ECC_GET_ECI_COUNTERS", get_aggregate_counts },
	{ "NV2080_CTRL_CMD_FB_GET_OFFLINED_PAGES", get_retired_pages },
	{ "NV2080_CTRL_CMD_GPU_QUERY_ECC_CONFIGURATION", get_ecc_configuration },
	{ "NV2080_CTRL_CMD_GPU_QUERY_ECC_STATUS", get_ecc_status },
	{ "NV2080_CTRL_CMD_FB_GET_REMAPPED_ROWS", get_remapped_rows },
	{ "NV2080_CTRL_CMD_FB_GET_ROW_REMAPPER_HISTOGRAM", get_remap_histogram },
	{ "NV2080_CTRL_CMD_GPU_GET_RECOVERY_ACTION", get_recovery_action },
	{ 0 },
};

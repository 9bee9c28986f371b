// SPDX-License-Identifier: MIT
/* The controls that tell of faults and wear. Any user may send them, and none locks another GPU. */
#include <errno.h>

#include "lib/gpu/labels.h"
#include "lib/gpu/nvlink.h"
#include "lib/host/pci.h"
#include "lib/telemetry/control_query.h"
#include "lib/telemetry/statuses.h"

enum rmt_status control_ask(const struct query *query, struct rm_control *control, const char *name,
			    const char *member)
{
	if (!abi_has(rm_control_prepare(control, &query->device->rm, name), member))
		return fail(query->err, RMT_ERR_NOT_SUPPORTED, "this driver's %s has no %s", name,
			    member);
	return rm_control_send(control, query->device->subdevice, query->err);
}

static enum rmt_status ask_flag(const struct query *query, const char *name, const char *member,
				bool *is_set)
{
	struct rm_control control;
	enum rmt_status status = control_ask(query, &control, name, member);
	*is_set = !status && abi_get(control.params, member);
	return status;
}

enum rmt_status control_read_reset_status(const struct query *query)
{
	bool needs_reset = false;
	bool needs_drain = false;
	enum rmt_status status = ask_flag(query, "NV2080_CTRL_CMD_GPU_GET_RESET_STATUS",
					  "bResetRequired", &needs_reset);
	if (status)
		return status;
	if (!needs_reset)
		status = ask_flag(query, "NV2080_CTRL_CMD_GPU_GET_DRAIN_AND_RESET_STATUS",
				  "bDrainRecommended", &needs_drain);
	/* The second question is meant for GPUs that have MIG. */
	if (status && status != RMT_ERR_NOT_SUPPORTED)
		return status;
	put(query, RMT_RESET_STATUS, reset_status_of(needs_reset, needs_drain));
	return RMT_OK;
}

enum rmt_status control_read_fabric(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status =
		control_ask(query, &control, "NV2080_CTRL_CMD_GET_GPU_FABRIC_PROBE_INFO", "state");
	if (status)
		return status;
	struct abi_view params = control.params;
	/* On a vGPU host only the guests register, and the GPU itself gets this status (gpu.c). */
	if (abi_get(params, "status") == abi_const(query->abi, "NV_ERR_NOT_SUPPORTED") &&
	    virtualization_is(query->device, VGPU_HOST))
		return RMT_OK;
	struct fabric_probe probe = { abi_get(params, "state"), abi_get(params, "status") != 0 };
	if (abi_has(params, "fabricHealthMask"))
		probe.health_mask = abi_get(params, "fabricHealthMask");
	if (abi_has(params, "fabricHealthSummary"))
		probe.health_summary = abi_get(params, "fabricHealthSummary");
	probe.has_clique = abi_has(params, "fabricCliqueId");
	if (probe.has_clique)
		probe.clique = abi_get(params, "fabricCliqueId");
	fabric_put(query->reading, &probe, RMT_FROM_CONTROL);
	return RMT_OK;
}

enum rmt_status control_read_sram_errors(const struct query *query)
{
	/* In the order of the fields. */
	static const char *const counts[] = { "sramParityUncorrectedUnique",
					      "sramSecDedUncorrectedUnique",
					      "sramBucketL2",
					      "sramBucketSM",
					      "sramBucketPcie",
					      "sramBucketFirmware",
					      "sramBucketOther" };
	/* Between 550 and 560 these moved to a control of their own, and back. */
	const char *name = "NV2080_CTRL_CMD_ECC_GET_ECI_COUNTERS";
	if (!abi_control(query->abi, name))
		name = "NV2080_CTRL_CMD_ECC_GET_CLIENT_EXPOSED_COUNTERS";
	struct rm_control control;
	enum rmt_status status = control_ask(query, &control, name, "sramErrorThresholdExceeded");
	if (status)
		return status;
	put(query, RMT_SRAM_THRESHOLD_EXCEEDED,
	    abi_get(control.params, "sramErrorThresholdExceeded") != 0);
	for (size_t i = 0; i < COUNT(counts); i++)
		put(query, RMT_ECC_SRAM_PARITY_AGGREGATE + i, abi_get(control.params, counts[i]));
	return RMT_OK;
}

enum rmt_status control_read_volatile_sram(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status = control_ask(
		query, &control, "NV2080_CTRL_CMD_ECC_GET_VOLATILE_COUNTS", "sramUncParityUni");
	if (status)
		return status;
	put(query, RMT_ECC_SRAM_PARITY_VOLATILE, abi_get(control.params, "sramUncParityUni"));
	put(query, RMT_ECC_SRAM_SECDED_VOLATILE, abi_get(control.params, "sramUncSecDedUni"));
	return RMT_OK;
}

static uint64_t count_retired(struct abi_view list, const char *cause)
{
	uint64_t count = 0;
	for (size_t i = 0; i < abi_get(list, "validEntries"); i++)
		count += abi_get(abi_at(list, "offlined", i), "source") ==
			 abi_const(list.abi, cause);
	return count;
}

enum rmt_status control_read_retired_pages(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status = control_ask(
		query, &control, "NV2080_CTRL_CMD_FB_GET_OFFLINED_PAGES", "validEntries");
	if (status)
		return status;
	struct abi_view params = control.params;
	if (abi_get(params, "validEntries") > abi_count(params, "offlined"))
		return fail(query->err, RMT_ERR_FAILED, "the driver lists too many retired pages");
	put(query, RMT_RETIRED_PAGES, abi_get(params, "validEntries"));
	put(query, RMT_RETIRED_PAGES_CORRECTED,
	    count_retired(params, "NV2080_CTRL_FB_OFFLINED_PAGES_SOURCE_DPR_MULTIPLE_SBE"));
	put(query, RMT_RETIRED_PAGES_UNCORRECTED,
	    count_retired(params, "NV2080_CTRL_FB_OFFLINED_PAGES_SOURCE_DPR_DBE"));
	put(query, RMT_RETIREMENT_PENDING,
	    abi_get(params, "retirementPending") || abi_get(params, "bRetirementPending"));
	return RMT_OK;
}

enum rmt_status control_read_repair_status(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status = control_ask(
		query, &control, "NV2080_CTRL_CMD_ECC_GET_REPAIR_STATUS", "bTpcRepairPending");
	if (status)
		return status;
	bool awaits_tpc = abi_get(control.params, "bTpcRepairPending");
	bool awaits_channel = abi_get(control.params, "bChannelRepairPending");
	status = control_ask(query, &control, "NV2080_CTRL_CMD_ECC_GET_UNREPAIRABLE_MEMORY_FLAG",
			     "bUnrepairableMemory");
	bool is_beyond_repair = !status && abi_get(control.params, "bUnrepairableMemory");
	if (status && status != RMT_ERR_NOT_SUPPORTED)
		return status;
	put(query, RMT_TPC_REPAIR_PENDING, awaits_tpc);
	put(query, RMT_CHANNEL_REPAIR_PENDING, awaits_channel);
	if (!status)
		put(query, RMT_MEM_UNREPAIRABLE, is_beyond_repair);
	put(query, RMT_REPAIR_STATUS,
	    is_beyond_repair		   ? REPAIR_IMPOSSIBLE
	    : awaits_tpc || awaits_channel ? REPAIR_PENDING
					   : REPAIR_NONE);
	return RMT_OK;
}

enum rmt_status control_read_c2c(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status =
		control_ask(query, &control, "NV2080_CTRL_CMD_BUS_GET_C2C_INFO", "bIsLinkUp");
	uint64_t to_gpu = abi_const(query->abi, "NV2080_CTRL_BUS_GET_C2C_INFO_REMOTE_TYPE_GPU");
	if (!status)
		put(query, RMT_C2C_ENABLED,
		    abi_get(control.params, "bIsLinkUp") &&
			    abi_get(control.params, "remoteType") != to_gpu);
	return status;
}

void port_read(struct pci_address gpu, struct rmt_reading *reading)
{
	struct pci_link link;
	int result = pci_read_port_limits(gpu, &link);
	if (result) {
		reading_set_gaps(reading, PORT_FIELDS,
				 result == -ENOENT ? RMT_GAP_NOT_SUPPORTED : RMT_GAP_NO_SOURCE);
		return;
	}
	reading_put(reading, RMT_PCIE_PORT_GENERATION, link.generation, RMT_FROM_HOST, clock_now());
	reading_put(reading, RMT_PCIE_PORT_WIDTH, link.width, RMT_FROM_HOST, clock_now());
}

enum rmt_status control_read_port(const struct query *query)
{
	port_read(query->source->address, query->reading);
	return RMT_OK;
}

static enum rmt_status ask_pcie_counters(const struct query *query, struct rm_control *control,
					 uint64_t mask)
{
	rm_control_prepare(control, &query->device->rm, "NV2080_CTRL_CMD_BUS_GET_PEX_COUNTERS");
	abi_set(control->params, "pexCounterMask", mask);
	return rm_control_send(control, query->device->subdevice, query->err);
}

static enum rmt_status read_pcie_counter(const struct query *query, const char *counter,
					 enum rmt_field field)
{
	struct rm_control control;
	uint64_t mask = abi_const(query->abi, counter);
	enum rmt_status status = ask_pcie_counters(query, &control, mask);
	/* The control has 16 bits for it, so a full count stands for any higher one too. */
	uint64_t count = abi_get_at(control.params, "pexCounters", __builtin_ctzll(mask));
	if (!status && count < UINT16_MAX)
		put(query, field, count);
	return status;
}

enum rmt_status control_read_replays(const struct query *query)
{
	return read_pcie_counter(query, "NV2080_CTRL_BUS_PEX_COUNTER_REPLAY_COUNT",
				 RMT_PCIE_REPLAYS);
}

enum rmt_status control_read_rollovers(const struct query *query)
{
	return read_pcie_counter(query, "NV2080_CTRL_BUS_PEX_COUNTER_REPLAY_ROLLOVER_COUNT",
				 RMT_PCIE_REPLAY_ROLLOVERS);
}

enum rmt_status control_read_pcie_errors(const struct query *query)
{
	struct rm_control control;
	uint64_t mask =
		abi_const(query->abi, "NV2080_CTRL_BUS_PEX_COUNTER_TOTAL_CORR_ERROR_COUNT") |
		abi_const(query->abi, "NV2080_CTRL_BUS_PEX_COUNTER_NON_FATAL_ERROR_COUNT") |
		abi_const(query->abi, "NV2080_CTRL_BUS_PEX_COUNTER_FATAL_ERROR_COUNT");
	enum rmt_status status = ask_pcie_counters(query, &control, mask);
	if (status)
		return status;
	put(query, RMT_PCIE_CORRECTED_ERRORS, abi_get(control.params, "pexTotalCorrectableErrors"));
	put(query, RMT_PCIE_UNCORRECTED_ERRORS,
	    abi_get(control.params, "pexTotalNonFatalErrors") +
		    abi_get(control.params, "pexTotalFatalErrors"));
	return RMT_OK;
}

enum rmt_status control_read_nvlink_errors(const struct query *query)
{
	uint64_t count = 0;
	enum rmt_status status = nvlinks_count_errors(query->device, &count, query->err);
	if (!status)
		put(query, RMT_NVLINK_ERRORS, count);
	return status;
}

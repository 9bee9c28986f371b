// SPDX-License-Identifier: MIT
/* NVML's calls that tell of faults and wear. Most only stand in for RM's controls. */
#include "lib/base/util.h"
#include "lib/telemetry/nvml_query.h"
#include "lib/telemetry/statuses.h"

int nvml_read_reset_status(const struct nvml_query *query)
{
	long long needs_reset = 0;
	long long needs_drain = 0;
	int result = nvml_read_field_value(query, NVML_RESET_FIELD, 0, &needs_reset);
	if (result != NVML_OK)
		return result;
	if (nvml_read_field_value(query, NVML_DRAIN_AND_RESET_FIELD, 0, &needs_drain) != NVML_OK)
		needs_drain = 0;
	put(query, query->field, reset_status_of(needs_reset, needs_drain));
	return NVML_OK;
}

int nvml_read_fabric(const struct nvml_query *query)
{
	struct nvml_fabric fabric = { NVML_FABRIC_V3_VERSION };
	int result = ASK(query, nvmlDeviceGetGpuFabricInfoV, &fabric);
	if (result == NVML_WRONG_VERSION) {
		fabric = (struct nvml_fabric){ NVML_FABRIC_V2_VERSION };
		result = ASK(query, nvmlDeviceGetGpuFabricInfoV, &fabric);
	}
	struct fabric_probe probe = { fabric.state, fabric.status != NVML_OK, fabric.health_mask,
				      fabric.health_summary };
	int status = fabric.status;
	if (result == NVML_NO_FUNCTION) {
		struct nvml_fabric_v1 first = { 0 };
		result = ASK(query, nvmlDeviceGetGpuFabricInfo, &first);
		probe = (struct fabric_probe){ first.state, first.status != NVML_OK };
		status = first.status;
	}
	/* On a vGPU host only the guests register, and the GPU itself gets this status. */
	unsigned mode = 0;
	if (result == NVML_OK && status == NVML_UNSUPPORTED &&
	    ASK(query, nvmlDeviceGetVirtualizationMode, &mode) == NVML_OK && mode == NVML_VGPU_HOST)
		return NVML_UNSUPPORTED;
	if (result == NVML_OK)
		fabric_put(query->reading, &probe, RMT_FROM_NVML);
	return result;
}

int nvml_read_sram_threshold(const struct nvml_query *query)
{
	struct nvml_sram_errors errors = { NVML_SRAM_ERRORS_VERSION };
	int result = ASK(query, nvmlDeviceGetSramEccErrorStatus, &errors);
	return put_answer(query, result, errors.exceed_threshold != 0);
}

/* Adds the values of these fields to `sum`, and stops at the first that fails. */
static int add_fields(const struct nvml_query *query, const unsigned *ids, size_t count,
		      unsigned scope, unsigned long long *sum)
{
	for (size_t i = 0; i < count; i++) {
		long long value = 0;
		int result = nvml_read_field_value(query, ids[i], scope, &value);
		if (result != NVML_OK)
			return result;
		*sum += (unsigned long long)value;
	}
	return NVML_OK;
}

int nvml_read_retired_pages(const struct nvml_query *query)
{
	static const unsigned causes[] = { NVML_RETIRED_SBE_FIELD, NVML_RETIRED_DBE_FIELD };
	unsigned long long pages = 0;
	long long is_pending = 0;
	int result = add_fields(query, causes, COUNT(causes), 0, &pages);
	if (result == NVML_OK)
		result = nvml_read_field_value(query, NVML_RETIREMENT_FIELD, 0, &is_pending);
	if (result == NVML_OK) {
		put(query, RMT_RETIRED_PAGES, pages);
		put(query, RMT_RETIREMENT_PENDING, is_pending != 0);
	}
	return result;
}

int nvml_read_inforom(const struct nvml_query *query)
{
	int result = nvml_call(query->nvml, nvmlDeviceValidateInforom, query->device);
	if (result != NVML_OK && result != NVML_BAD_INFOROM)
		return result;
	put(query, query->field, result == NVML_BAD_INFOROM);
	return NVML_OK;
}

int nvml_read_c2c(const struct nvml_query *query)
{
	struct nvml_c2c_mode mode = { 0 };
	int result = ASK(query, nvmlDeviceGetC2cModeInfoV, &mode);
	return put_answer(query, result, mode.is_enabled != 0);
}

/* Adds up these counters over all links. Returns NVML_UNSUPPORTED if no link has them. */
static int add_up_links(const struct nvml_query *query, const unsigned *ids, size_t count,
			unsigned long long *sum)
{
	int outcome = NVML_UNSUPPORTED;
	for (unsigned link = 0; link < NVML_LINK_LIMIT; link++) {
		int result = add_fields(query, ids, count, link, sum);
		if (result == NVML_OK)
			outcome = NVML_OK;
		else if (result != NVML_UNSUPPORTED)
			return result;
	}
	return outcome;
}

/* The same counters as nvlinks_count_errors() adds up. */
int nvml_read_nvlink_errors(const struct nvml_query *query)
{
	static const unsigned to_nvlink_4[] = { NVML_LINK_REPLAYS_FIELD, NVML_LINK_RECOVERIES_FIELD,
						NVML_LINK_CRC_ERRORS_FIELD };
	static const unsigned from_nvlink_5[] = { NVML_LINK_RECEIVE_ERRORS_FIELD,
						  NVML_LINK_SYMBOL_ERRORS_FIELD,
						  NVML_LINK_RECOVERY_EVENTS_FIELD };
	unsigned long long sum = 0;
	int result = add_up_links(query, to_nvlink_4, COUNT(to_nvlink_4), &sum);
	if (result == NVML_UNSUPPORTED)
		result = add_up_links(query, from_nvlink_5, COUNT(from_nvlink_5), &sum);
	return put_answer(query, result, sum);
}

int nvml_read_uncorrected_pcie_errors(const struct nvml_query *query)
{
	static const unsigned kinds[] = { NVML_PCIE_NONFATAL_FIELD, NVML_PCIE_FATAL_FIELD };
	unsigned long long sum = 0;
	int result = add_fields(query, kinds, COUNT(kinds), 0, &sum);
	return put_answer(query, result, sum);
}

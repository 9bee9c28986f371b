// SPDX-License-Identifier: MIT
/* NVML's calls that tell of faults and wear. Most only stand in for RM's controls. */
#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/nvml_query.h"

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

int nvml_ask_for_fabric(const struct nvml_query *query, struct fabric_probe *probe,
			unsigned char cluster[16])
{
	struct nvml_fabric fabric = { NVML_FABRIC_V3_VERSION };
	int result = ASK(query, nvmlDeviceGetGpuFabricInfoV, &fabric);
	if (result == NVML_WRONG_VERSION) {
		fabric = (struct nvml_fabric){ NVML_FABRIC_V2_VERSION };
		result = ASK(query, nvmlDeviceGetGpuFabricInfoV, &fabric);
	}
	*probe = (struct fabric_probe){ .state = fabric.state,
					.health_mask = fabric.health_mask,
					.health_summary = fabric.health_summary,
					.has_clique = true,
					.clique = fabric.clique,
					.nvml_status = fabric.status };
	memcpy(cluster, fabric.cluster, sizeof(fabric.cluster));
	if (result == NVML_NO_FUNCTION) {
		/* In libraries this old, the clique's place holds the id of a partition. */
		struct nvml_fabric_v1 first = { 0 };
		result = ASK(query, nvmlDeviceGetGpuFabricInfo, &first);
		*probe = (struct fabric_probe){ .state = first.state, .nvml_status = first.status };
		memcpy(cluster, first.cluster, sizeof(first.cluster));
	}
	probe->has_failed = probe->nvml_status != NVML_OK;
	/* On a vGPU host only the guests register, and the GPU itself gets this status. */
	unsigned mode = 0;
	if (result == NVML_OK && probe->nvml_status == NVML_UNSUPPORTED &&
	    ASK(query, nvmlDeviceGetVirtualizationMode, &mode) == NVML_OK && mode == NVML_VGPU_HOST)
		return NVML_UNSUPPORTED;
	return result;
}

int nvml_read_fabric(const struct nvml_query *query)
{
	struct fabric_probe probe;
	int result = nvml_ask_for_fabric(query, &probe, (unsigned char[16]){ 0 });
	if (result == NVML_OK)
		fabric_put(query->reading, &probe, RMT_FROM_NVML);
	return result;
}

int nvml_read_sram_errors(const struct nvml_query *query)
{
	struct nvml_sram_errors errors = { NVML_SRAM_ERRORS_VERSION };
	int result = ASK(query, nvmlDeviceGetSramEccErrorStatus, &errors);
	/* In the order of the fields. */
	const unsigned long long counts[] = { errors.volatile_parity, errors.volatile_secded,
					      errors.parity,	      errors.secded,
					      errors.in_l2,	      errors.in_sm,
					      errors.in_pcie,	      errors.in_mcu,
					      errors.elsewhere };
	for (size_t i = 0; result == NVML_OK && i < COUNT(counts); i++)
		put(query, RMT_ECC_SRAM_PARITY_VOLATILE + i, counts[i]);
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
	static const unsigned ids[] = { NVML_RETIRED_SBE_FIELD, NVML_RETIRED_DBE_FIELD,
					NVML_RETIREMENT_FIELD };
	long long values[COUNT(ids)];
	for (size_t i = 0; i < COUNT(ids); i++) {
		int result = nvml_read_field_value(query, ids[i], 0, &values[i]);
		if (result != NVML_OK)
			return result;
	}
	put(query, RMT_RETIRED_PAGES_CORRECTED, values[0]);
	put(query, RMT_RETIRED_PAGES_UNCORRECTED, values[1]);
	put(query, RMT_RETIRED_PAGES, (unsigned long long)values[0] + values[1]);
	put(query, RMT_RETIREMENT_PENDING, values[2] != 0);
	return NVML_OK;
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

// SPDX-License-Identifier: MIT
/* The controls that give only details. Any user may send them. */
#include "lib/base/util.h"
#include "lib/telemetry/control_query.h"

/* Sends the client a control that takes the GPU's id. */
static enum rmt_status ask_client(const struct query *query, struct rm_control *control,
				  const char *name)
{
	const struct rm *rm = &query->device->rm;
	abi_set(rm_control_prepare(control, rm, name), "gpuId", query->device->gpu_id);
	return rm_control_send(control, rm->client, query->err);
}

/* Reads a control that gives one of two constants, and stores whether it is `yes`. */
static enum rmt_status read_choice(const struct query *query, enum rmt_field field,
				   const char *name, const char *member, const char *yes)
{
	struct rm_control control;
	enum rmt_status status = control_ask(query, &control, name, member);
	if (!status)
		put(query, field, abi_get(control.params, member) == abi_const(query->abi, yes));
	return status;
}

/* This is the one detail whose control takes every GPU's lock. */
enum rmt_status control_read_accounting(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status =
		ask_client(query, &control, "NV0000_CTRL_CMD_GPUACCT_GET_ACCOUNTING_STATE");
	if (!status)
		put(query, RMT_ACCOUNTING_ENABLED,
		    abi_get(control.params, "state") ==
			    abi_const(query->abi, "NV0000_CTRL_GPU_ACCOUNTING_STATE_ENABLED"));
	return status;
}

enum rmt_status control_read_board_id(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status = ask_client(query, &control, "NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2");
	if (!status)
		put(query, RMT_BOARD_ID, abi_get(control.params, "boardId"));
	return status;
}

/* The bits above the first hold the id of a peer. */
enum rmt_status control_read_egm(const struct query *query)
{
	const char *index = "NV2080_CTRL_GPU_INFO_INDEX_GPU_LOCAL_EGM_CAPABILITY";
	uint32_t word = 0;
	enum rmt_status status =
		rm_get_info(query->device, &rm_gpu_info, &index, 1, &word, query->err);
	if (!status)
		put(query, RMT_EGM_ENABLED,
		    word & abi_const(query->abi,
				     "NV2080_CTRL_GPU_INFO_INDEX_GPU_LOCAL_EGM_CAPABILITY_YES"));
	return status;
}

enum rmt_status control_read_gsp_mode(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, query->device, "NV2080_CTRL_CMD_GSP_GET_FEATURES", query->err);
	if (!status) {
		put(query, RMT_GSP_ENABLED, abi_get(control.params, "bValid") != 0);
		put(query, RMT_GSP_ENABLED_DEFAULT,
		    abi_get(control.params, "bDefaultGspRmGpu") != 0);
	}
	return status;
}

/* RM has the operations in the same bits as NVML. Zeroed parameters ask about system memory. */
static enum rmt_status read_atomics(const struct query *query, enum rmt_field field,
				    const char *name)
{
	struct rm_control control;
	enum rmt_status status = control_ask(query, &control, name, "atomicsCaps");
	if (!status)
		put(query, field, abi_get(control.params, "atomicsCaps"));
	return status;
}

enum rmt_status control_read_outbound_atomics(const struct query *query)
{
	return read_atomics(query, RMT_PCIE_ATOMICS_OUTBOUND,
			    "NV2080_CTRL_CMD_BUS_GET_PCIE_REQ_ATOMICS_CAPS");
}

enum rmt_status control_read_inbound_atomics(const struct query *query)
{
	return read_atomics(query, RMT_PCIE_ATOMICS_INBOUND,
			    "NV2080_CTRL_CMD_BUS_GET_PCIE_CPL_ATOMICS_CAPS");
}

enum rmt_status control_read_dram_encryption(const struct query *query)
{
	struct rm_control control;
	enum rmt_status status = control_ask(
		query, &control, "NV2080_CTRL_CMD_FB_QUERY_DRAM_ENCRYPTION_INFOROM_SUPPORT",
		"isSupported");
	if (status ||
	    abi_get(control.params, "isSupported") !=
		    abi_const(query->abi,
			      "NV2080_CTRL_CMD_FB_QUERY_DRAM_ENCRYPTION_INFOROM_SUPPORT_ENABLED"))
		return status;
	status = read_choice(query, RMT_DRAM_ENCRYPTION_ENABLED,
			     "NV2080_CTRL_CMD_FB_QUERY_DRAM_ENCRYPTION_STATUS", "currentStatus",
			     "NV2080_CTRL_CMD_FB_QUERY_DRAM_ENCRYPTION_STATUS_ENABLED");
	if (status)
		return status;
	return read_choice(query, RMT_DRAM_ENCRYPTION_ENABLED_PENDING,
			   "NV2080_CTRL_CMD_FB_QUERY_DRAM_ENCRYPTION_PENDING_CONFIGURATION",
			   "currentConfiguration",
			   "NV2080_CTRL_FB_QUERY_DRAM_ENCRYPTION_PENDING_CONFIGURATION_ENABLED");
}

/* The "current" configuration is the one in the InfoROM, with which the GPU will next start. */
enum rmt_status control_read_pending_ecc(const struct query *query)
{
	return read_choice(query, RMT_ECC_ENABLED_PENDING,
			   "NV2080_CTRL_CMD_GPU_QUERY_ECC_CONFIGURATION", "currentConfiguration",
			   "NV2080_CTRL_GPU_ECC_CONFIGURATION_ENABLED");
}

enum rmt_status control_read_spare_rows(const struct query *query)
{
	/* In the order of the fields. */
	static const char *const indices[] = {
		"NV2080_CTRL_FB_HISTOGRAM_IDX_NO_REMAPPED_ROWS",
		"NV2080_CTRL_FB_HISTOGRAM_IDX_SINGLE_REMAPPED_ROW",
		"NV2080_CTRL_FB_HISTOGRAM_IDX_MIXED_REMAPPED_REMAINING_ROWS",
		"NV2080_CTRL_FB_HISTOGRAM_IDX_SINGLE_REMAINING_ROW",
		"NV2080_CTRL_FB_HISTOGRAM_IDX_MAX_REMAPPED_ROWS",
	};
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, query->device, "NV2080_CTRL_CMD_FB_GET_ROW_REMAPPER_HISTOGRAM",
			 query->err);
	for (size_t i = 0; !status && i < COUNT(indices); i++)
		put(query, RMT_REMAP_BANKS_MAX + i,
		    abi_get_at(control.params, "histogram", abi_const(query->abi, indices[i])));
	return status;
}

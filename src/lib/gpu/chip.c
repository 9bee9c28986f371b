// SPDX-License-Identifier: MIT
#include "lib/gpu/chip.h"

#include "lib/base/util.h"

const struct rm_info_control graphics_info = { "NV2080_CTRL_CMD_GR_GET_INFO", "grInfoListSize",
					       "grInfoList", "NV2080_CTRL_GR_INFO" };

static enum rmt_status count_clusters(const struct rm_device *device, struct graphics_units *out,
				      struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status = rm_query(&control, device, "NV2080_CTRL_CMD_GR_GET_GPC_MASK", err);
	uint32_t gpcs = abi_get(control.params, "gpcMask");
	out->gpcs = __builtin_popcount(gpcs);
	for (; !status && gpcs; gpcs &= gpcs - 1) {
		rm_control_prepare(&control, &device->rm, "NV2080_CTRL_CMD_GR_GET_TPC_MASK");
		abi_set(control.params, "gpcId", __builtin_ctz(gpcs));
		status = rm_control_send(&control, device->subdevice, err);
		out->tpcs += __builtin_popcount(abi_get(control.params, "tpcMask"));
	}
	return status;
}

enum rmt_status graphics_units_read(const struct rm_device *device, struct graphics_units *out,
				    struct rmt_error *err)
{
	enum {
		SM_PER_TPC,
		CORES,
		TENSOR_CORES,
		RT_CORES,
		SM_VERSION
	};
	static const char *const indices[] = {
		[SM_PER_TPC] = "NV2080_CTRL_GR_INFO_INDEX_LITTER_NUM_SM_PER_TPC",
		[CORES] = "NV2080_CTRL_GR_INFO_INDEX_GPU_CORE_COUNT",
		[TENSOR_CORES] = "NV2080_CTRL_GR_INFO_INDEX_TENSOR_CORE_COUNT",
		[RT_CORES] = "NV2080_CTRL_GR_INFO_INDEX_RT_CORE_COUNT",
		[SM_VERSION] = "NV2080_CTRL_GR_INFO_INDEX_SM_VERSION",
	};
	uint32_t words[COUNT(indices)];
	/* One by one, since RM fails a whole list for one index that it refuses. */
	for (size_t i = 0; i < COUNT(indices); i++) {
		enum rmt_status status =
			rm_get_info(device, &graphics_info, &indices[i], 1, &words[i], err);
		if (status_is_sickness(status))
			return status;
		if (status)
			words[i] = UNITS_UNKNOWN;
	}
	bool has_version = words[SM_VERSION] != UNITS_UNKNOWN;
	*out = (struct graphics_units){
		.cores = words[CORES],
		.tensor_cores = words[TENSOR_CORES],
		.rt_cores = words[RT_CORES],
		.sm_major = has_version ? words[SM_VERSION] >> 8 : UNITS_UNKNOWN,
		.sm_minor = has_version ? words[SM_VERSION] & 0xff : UNITS_UNKNOWN,
	};
	enum rmt_status status = count_clusters(device, out, err);
	out->sms =
		words[SM_PER_TPC] == UNITS_UNKNOWN ? UNITS_UNKNOWN : out->tpcs * words[SM_PER_TPC];
	return status;
}

enum rmt_status register_read(const struct rm_device *device, uint32_t offset, uint32_t *value,
			      struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	_Alignas(8) uint8_t bytes[128] = { 0 };
	struct abi_view operation = abi_view(abi, abi_struct(abi, "NV2080_CTRL_GPU_REG_OP"), bytes);
	abi_set(operation, "regOp", abi_const(abi, "NV2080_CTRL_GPU_REG_OP_READ_32"));
	abi_set(operation, "regType", abi_const(abi, "NV2080_CTRL_GPU_REG_OP_TYPE_GLOBAL"));
	abi_set(operation, "regOffset", offset);

	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, &device->rm, "NV2080_CTRL_CMD_GPU_EXEC_REG_OPS");
	abi_set(params, "bNonTransactional", true); /* a refusal then shows in regStatus */
	abi_set(params, "regOpCount", 1);
	rm_control_point(&control, "regOps", bytes, operation.type->size);
	enum rmt_status status = rm_control_send(&control, device->subdevice, err);
	if (!status && abi_get(operation, "regStatus"))
		return fail(err, RMT_ERR_NO_PERMISSION,
			    "RM does not let this user read register 0x%x", offset);
	*value = abi_get(operation, "regValueLo");
	return status;
}

enum rmt_status ecc_units_read(const struct rm_device *device, struct ecc_units *out,
			       struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_GPU_QUERY_ECC_STATUS", err);
	struct abi_view params = control.params;
	*out = (struct ecc_units){ 0 };
	for (size_t i = 0; !status && i < MIN(abi_count(params, "units"), (size_t)64); i++) {
		out->supported |= abi_get(abi_at(params, "units", i), "supported") ? BIT(i) : 0;
		out->enabled |= abi_get(abi_at(params, "units", i), "enabled") ? BIT(i) : 0;
	}
	return status;
}

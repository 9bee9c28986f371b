// SPDX-License-Identifier: MIT
/* Register reads (subdevice_ctrl_gpu_regops.c, gpu_access.c). */
#include <stdlib.h>

#include "lib/base/util.h"
#include "sim/rm/controls/firmware.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

#define REG_OP "NV2080_CTRL_GPU_REG_OP_"

/* Driver 595 finds them in the hub's MMU on Blackwell (kernel_gsp_gb100.c). */
static bool is_wpr_register(const struct drv_call *call, uint64_t offset, const char *bound)
{
	uint64_t hub = 0;
	if (call->gpu->chip.architecture >= SIM_BLACKWELL &&
	    abi_find_const(call->abi, "NV_HUBMMU0_PRI_BASE", &hub) &&
	    offset == hub + drv_const(call->abi, "NV_HUBMMU_PRI_MMU_WPR2_ADDR_", bound))
		return true;
	return offset == drv_const(call->abi, "NV_PFB_PRI_MMU_WPR2_ADDR_", bound);
}

/* Only an administrator reads these. The upper bound is 0 while the region is down. */
static sim_value read_wpr_register(const struct drv_call *call, uint64_t offset)
{
	const struct abi *abi = call->abi;
	struct drv_wpr wpr = drv_wpr_of(call);
	uint64_t shift = abi_const(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_LO_ALIGNMENT");
	if (!call->caller->admin || call->model->machine->faults.confidential)
		return SIM_NA;
	if (is_wpr_register(call, offset, "LO"))
		return (sim_value)abi_bits_put(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_LO_VAL",
					       wpr.end ? wpr.start >> shift : UINT32_MAX);
	if (is_wpr_register(call, offset, "HI"))
		return (sim_value)abi_bits_put(abi, "NV_PFB_PRI_MMU_WPR2_ADDR_HI_VAL",
					       wpr.end >> shift);
	return SIM_NA;
}

/* The registers that are modelled. Any user may read those of the table. */
static sim_value read_register(const struct drv_call *call, uint64_t offset)
{
	const struct abi *abi = call->abi;
	const struct sim_gpu *gpu = call->gpu;
	uint64_t architecture = gpu->chip.architecture_id >> 4;
	uint64_t time_ns = drv_timer_ns(call->model, call->now_ns);
	uint64_t boot_0 =
		abi_bits_put(abi, "NV_PMC_BOOT_0_ARCHITECTURE_0", architecture) |
		abi_bits_put(abi, "NV_PMC_BOOT_0_IMPLEMENTATION", gpu->chip.implementation_id) |
		abi_bits_put(abi, "NV_PMC_BOOT_0_MAJOR_REVISION", gpu->revision >> 4) |
		abi_bits_put(abi, "NV_PMC_BOOT_0_MINOR_REVISION", gpu->revision);
	uint64_t boot_42 =
		abi_bits_put(abi, "NV_PMC_BOOT_42_ARCHITECTURE", architecture) |
		abi_bits_put(abi, "NV_PMC_BOOT_42_IMPLEMENTATION", gpu->chip.implementation_id) |
		abi_bits_put(abi, "NV_PMC_BOOT_42_MAJOR_REVISION", gpu->revision >> 4) |
		abi_bits_put(abi, "NV_PMC_BOOT_42_MINOR_REVISION", gpu->revision);
	const struct drv_info registers[] = {
		{ "NV_PMC_BOOT_0", (sim_value)boot_0 },
		{ "NV_PMC_BOOT_1", 0 }, /* little-endian, and no virtual function */
		{ "NV_PMC_BOOT_42", (sim_value)boot_42 },
		{ "NV_PTIMER_TIME_0", (uint32_t)time_ns },
		{ "NV_PTIMER_TIME_1", (uint32_t)(time_ns >> 32) },
	};
	for (size_t i = 0; i < COUNT(registers); i++)
		if (offset == abi_const(abi, registers[i].name))
			return registers[i].value;
	return read_wpr_register(call, offset);
}

/* Returns the name of the operation's own status, or NULL. */
static const char *execute(const struct drv_call *call, struct abi_view operation)
{
	uint64_t offset = abi_get(operation, "regOffset");
	sim_value value = read_register(call, offset);
	if (offset > call->gpu->bar0_bytes - sizeof(uint32_t) ||
	    (!sim_has(value) && !call->caller->admin))
		return "INVALID_OFFSET";
	if (!sim_has(value) ||
	    abi_get(operation, "regOp") != abi_const(call->abi, REG_OP "READ_32") ||
	    abi_get(operation, "regType") != abi_const(call->abi, REG_OP "TYPE_GLOBAL"))
		return "UNSUPPORTED_OP";
	abi_set(operation, "regValueLo", (uint64_t)value);
	abi_set(operation, "regValueHi", 0);
	return NULL;
}

/* One refused operation fails the call, unless the caller asks otherwise. */
static drv_status execute_all(const struct drv_call *call, struct abi_view operation, size_t count)
{
	for (size_t i = 0; i < count; i++, operation.bytes += operation.type->size) {
		const char *refusal = execute(call, operation);
		abi_set(operation, "regStatus",
			drv_const(call->abi, REG_OP "STATUS_", refusal ? refusal : "SUCCESS"));
		if (refusal && !abi_get(call->params, "bNonTransactional"))
			return DRV_INVALID_ARGUMENT;
	}
	return DRV_OK;
}

static drv_status execute_operations(struct drv_call *call)
{
	const struct abi_struct *type = abi_struct(call->abi, "NV2080_CTRL_GPU_REG_OP");
	size_t count = abi_get(call->params, "regOpCount"), size = count * type->size;
	uint64_t address = abi_get(call->params, "regOps");
	if (!count || !address ||
	    !abi_get(call->params, "hClientTarget") != !abi_get(call->params, "hChannelTarget"))
		return "NV_ERR_INVALID_PARAM_STRUCT";
	/* (param_copy.c) */
	if (size > abi_const(call->abi, "RMAPI_PARAM_COPY_MAX_PARAMS_SIZE"))
		return DRV_INVALID_ARGUMENT;
	void *operations = malloc(size);
	if (!operations)
		return DRV_NO_MEMORY;
	drv_status status = drv_copy_in(call, address, operations, size);
	if (!status) {
		status = execute_all(call, abi_view(call->abi, type, operations), count);
		drv_status copied = drv_copy_out(call, address, operations, size);
		status = status ? status : copied;
	}
	free(operations);
	return status;
}

const struct drv_control_handler drv_register_controls[] = {
	{ "NV2080_CTRL_CMD_GPU_EXEC_REG_OPS", execute_operations },
	{ 0 },
};

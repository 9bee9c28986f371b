// SPDX-License-Identifier: MIT
/* The controls that a vGPU guest lacks, since it has no firmware of its own (control.c). */
#include "sim/rm/controls/vgpu_guest.h"
#include "lib/base/text.h"

enum {
	FIRST_BRANCH_THAT_LOGS = 550
};

/* The firmware's controls that the model has, and that a guest answers in another way. */
static const char answered[] = "NV0080_CTRL_CMD_GPU_GET_BRAND_CAPS "
			       "NV2080_CTRL_CMD_BIOS_GET_INFO_V2 "
			       "NV2080_CTRL_CMD_BUS_GET_PCIE_CPL_ATOMICS_CAPS "
			       "NV2080_CTRL_CMD_BUS_GET_PCIE_REQ_ATOMICS_CAPS "
			       "NV2080_CTRL_CMD_GPU_QUERY_ECC_CONFIGURATION "
			       "NV2080_CTRL_CMD_GPU_QUERY_ECC_STATUS "
			       "NV2080_CTRL_CMD_GSP_GET_FEATURES "
			       "NV2080_CTRL_CMD_PERF_GET_CURRENT_PSTATE "
			       "NV2080_CTRL_CMD_PERF_GET_VID_ENG_PERFMON_SAMPLE";

/* Those that it refuses without a line in the log (rmapi_utils.c). */
static const char unlogged[] = "NV2080_CTRL_CMD_BUS_GET_PEX_COUNTERS "
			       "NV2080_CTRL_CMD_FB_GET_REMAPPED_ROWS "
			       "NV2080_CTRL_CMD_GPU_GET_DRAIN_AND_RESET_STATUS "
			       "NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO "
			       "NV2080_CTRL_CMD_GPU_GET_RESET_STATUS";

drv_status drv_vgpu_check_control(const struct drv_call *call, struct drv_route route)
{
	if (!call->gpu || !sim_gpu_is_guest(call->gpu) || !route.handler || !route.control->gsp ||
	    text_lists_word(answered, route.handler->name))
		return DRV_OK;
	if (call->abi->branch >= FIRST_BRANCH_THAT_LOGS &&
	    !text_lists_word(unlogged, route.handler->name))
		sim_log(call->model->machine,
			"NVRM: serverControl_ValidateCookie: Unsupported ROUTE_TO_PHYSICAL control "
			"0x%x was called on vGPU guest",
			route.control->id);
	return DRV_NOT_SUPPORTED;
}

// SPDX-License-Identifier: MIT
/* How a process learns that confidential computing is on (conf_compute_api.c). */
#include <string.h>

#include "lib/base/util.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/confidential.h"

#define SYSTEM "NV_CONF_COMPUTE_SYSTEM_"

const struct drv_kind drv_confidential_kind = { .name = "ConfidentialComputeApi" };

static drv_status get_capabilities(struct drv_call *call)
{
	static const struct {
		const char *member, *value;
	} when_on[] = {
		{ "cpuCapability", "CPU_CAPABILITY_AMD_SEV" },
		{ "gpusCapability", "GPUS_CAPABILITY_HCC" },
		{ "environment", "ENVIRONMENT_PROD" },
		{ "ccFeature", "FEATURE_HCC_ENABLED" },
	};
	memset(call->params.bytes, 0, call->params.type->size);
	const struct sim_faults *faults = &call->model->machine->faults;
	if (!faults->confidential)
		return DRV_OK;
	for (size_t i = 0; i < COUNT(when_on); i++)
		abi_set(call->params, when_on[i].member,
			drv_const(call->abi, SYSTEM, when_on[i].value));
	/* RM then says that the feature is off, though it takes the same paths. */
	if (faults->protected_pcie) {
		abi_set(call->params, "ccFeature",
			drv_const(call->abi, SYSTEM, "FEATURE_DISABLED"));
		drv_set_if_present(call->params, "multiGpuMode",
				   drv_const(call->abi, SYSTEM, "MULTI_GPU_MODE_PROTECTED_PCIE"));
	}
	return DRV_OK;
}

/* Nobody has attested the simulated GPUs. */
static drv_status get_state(struct drv_call *call)
{
	abi_set(call->params, "bAcceptClientRequest", false);
	return DRV_OK;
}

const struct drv_control_handler drv_confidential_controls[] = {
	{ "NV_CONF_COMPUTE_CTRL_CMD_SYSTEM_GET_CAPABILITIES", get_capabilities },
	{ "NV_CONF_COMPUTE_CTRL_CMD_SYSTEM_GET_GPUS_STATE", get_state },
	{ 0 },
};

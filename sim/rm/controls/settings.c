// SPDX-License-Identifier: MIT
/* Controls that change a GPU's settings. The tables in abi/ keep them to administrators. */
#include "sim/machine/attach.h"
#include "sim/machine/change/mig.h"
#include "sim/machine/processes.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

#define PERSISTENCE "NV0080_CTRL_GPU_SW_STATE_PERSISTENCE_"
#define DRAIN "NV0000_CTRL_GPU_DRAIN_STATE_"
#define RULES "NV2080_CTRL_GPU_COMPUTE_MODE_RULES_"

static const char *const compute_rules[] = {
	[SIM_COMPUTE_DEFAULT] = "NONE",
	[SIM_COMPUTE_EXCLUSIVE_THREAD] = "EXCLUSIVE_COMPUTE",
	[SIM_COMPUTE_PROHIBITED] = "COMPUTE_PROHIBITED",
	[SIM_COMPUTE_EXCLUSIVE_PROCESS] = "EXCLUSIVE_COMPUTE_PROCESS",
};

static uint64_t state_code(const struct drv_call *call, const char *prefix, bool on)
{
	return drv_const(call->abi, prefix, on ? "ENABLED" : "DISABLED");
}

/* Reads a member that holds one of two constants, of which 0 may be the one for "on". */
static drv_status read_state(const struct drv_call *call, const char *member, const char *prefix,
			     bool *on)
{
	uint64_t code = abi_get(call->params, member);
	*on = code == state_code(call, prefix, true);
	return *on || code == state_code(call, prefix, false) ? DRV_OK : DRV_INVALID_ARGUMENT;
}

/* (device_ctrl.c) */
static drv_status set_persistence(struct drv_call *call)
{
	bool on = false;
	drv_status status = read_state(call, "newState", PERSISTENCE, &on);
	if (!status)
		sim_set_persistence(call->gpu, on);
	return status;
}

static drv_status get_persistence(struct drv_call *call)
{
	abi_set(call->params, "swStatePersistence",
		state_code(call, PERSISTENCE, sim_gpu_persistent(call->gpu)));
	return DRV_OK;
}

/* (subdevice_ctrl_gpu_kernel.c) */
static drv_status set_compute_mode(struct drv_call *call)
{
	if (!sim_has(call->gpu->compute_mode) || call->gpu->mig.enabled == 1)
		return DRV_NOT_SUPPORTED;
	for (int mode = SIM_COMPUTE_DEFAULT; mode <= SIM_COMPUTE_EXCLUSIVE_PROCESS; mode++) {
		if (abi_get(call->params, "rules") !=
		    drv_const(call->abi, RULES, compute_rules[mode]))
			continue;
		call->gpu->settings.compute_mode = mode;
		return DRV_OK;
	}
	return DRV_INVALID_ARGUMENT;
}

static drv_status get_compute_mode(struct drv_call *call)
{
	sim_value mode = sim_gpu_compute_mode(call->gpu);
	if (!sim_has(mode))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, "rules", drv_const(call->abi, RULES, compute_rules[mode]));
	return DRV_OK;
}

static drv_status set_ecc(struct drv_call *call)
{
	if (!sim_has(call->gpu->ecc.enabled) || sim_gpu_is_guest(call->gpu))
		return DRV_NOT_SUPPORTED;
	bool on = false;
	drv_status status =
		read_state(call, "newConfiguration", "NV2080_CTRL_GPU_ECC_CONFIGURATION_", &on);
	if (!status)
		call->gpu->settings.pending_ecc = on;
	return status;
}

static struct sim_gpu *gpu_named(const struct drv_call *call)
{
	return sim_gpu_by_id(call->model->machine, (uint32_t)abi_get(call->params, "gpuId"));
}

/* (client_resource.c, gpu_acct.c) */
static drv_status set_accounting(struct drv_call *call)
{
	struct sim_gpu *gpu = gpu_named(call);
	bool on = false;
	if (!gpu || !gpu->state.started ||
	    read_state(call, "newState", "NV0000_CTRL_GPU_ACCOUNTING_STATE_", &on))
		return DRV_INVALID_ARGUMENT;
	if (gpu->mig.enabled == 1)
		return DRV_NOT_SUPPORTED;
	gpu->settings.accounting = on;
	return DRV_OK;
}

/* Only the first of several callers succeeds (gpu_mgr.c). We do not remove devices from the bus. */
static drv_status set_drain_state(struct drv_call *call)
{
	struct sim_gpu *gpu = gpu_named(call);
	bool on = false;
	if (!gpu || read_state(call, "newState", DRAIN, &on))
		return DRV_INVALID_ARGUMENT;
	uint64_t flags = on ? abi_get(call->params, "flags") : 0;
	if (flags & drv_const(call->abi, DRAIN, "FLAG_REMOVE_DEVICE"))
		return DRV_NOT_SUPPORTED;
	if (flags & drv_const(call->abi, DRAIN, "FLAG_LINK_DISABLE"))
		return DRV_INVALID_ARGUMENT;
	if (on && sim_gpu_drains(gpu))
		return "NV_ERR_IN_USE";
	gpu->settings.draining = on;
	return DRV_OK;
}

static drv_status get_drain_state(struct drv_call *call)
{
	const struct sim_gpu *gpu = gpu_named(call);
	if (!gpu)
		return DRV_NOT_FOUND;
	abi_set(call->params, "drainState", state_code(call, DRAIN, sim_gpu_drains(gpu)));
	abi_set(call->params, "flags", 0);
	return DRV_OK;
}

/* The firmware decides what it refuses (kernel_mig_manager.c). */
static drv_status set_mig_mode(struct drv_call *call)
{
	static const char field[] = "NV2080_CTRL_GPU_SET_PARTITIONING_MODE_REPARTITIONING";
	struct sim_gpu *gpu = call->gpu;
	if (!sim_has(gpu->mig.enabled) || sim_gpu_is_guest(gpu))
		return DRV_NOT_SUPPORTED;
	bool on = !drv_field_is(call->abi, field, "LEGACY",
				abi_get(call->params, "partitioningMode"));
	bool busy =
		!sim_mig_needs_reset(gpu) && (sim_process_count(gpu) || gpu->state.channel_count);
	if (on != gpu->mig.enabled && (busy || sim_mig_in_use(gpu)))
		return "NV_ERR_STATE_IN_USE";
	sim_mig_request(gpu, on);
	return DRV_OK;
}

/* (client_resource.c) */
static drv_status get_privilege(struct drv_call *call)
{
	static const char prefix[] = "NV0000_CTRL_SYSTEM_GET_PRIVILEGED_STATUS_";
	uint64_t flags = drv_const(call->abi, prefix, "PRIV_USER_FLAG") |
			 drv_const(call->abi, prefix, "PRIV_HANDLE_FLAG");
	abi_set(call->params, "privStatusFlags", call->caller->admin ? flags : 0);
	return DRV_OK;
}

const struct drv_control_handler drv_settings_controls[] = {
	{ "NV0000_CTRL_CMD_SYSTEM_GET_PRIVILEGED_STATUS", get_privilege },
	{ "NV0080_CTRL_CMD_GPU_MODIFY_SW_STATE_PERSISTENCE", set_persistence },
	{ "NV0080_CTRL_CMD_GPU_QUERY_SW_STATE_PERSISTENCE", get_persistence },
	{ "NV2080_CTRL_CMD_GPU_SET_COMPUTE_MODE_RULES", set_compute_mode },
	{ "NV2080_CTRL_CMD_GPU_QUERY_COMPUTE_MODE_RULES", get_compute_mode },
	{ "NV2080_CTRL_CMD_GPU_SET_ECC_CONFIGURATION", set_ecc },
	{ "NV0000_CTRL_CMD_GPUACCT_SET_ACCOUNTING_STATE", set_accounting },
	{ "NV0000_CTRL_CMD_GPU_MODIFY_DRAIN_STATE", set_drain_state },
	{ "NV0000_CTRL_CMD_GPU_QUERY_DRAIN_STATE", get_drain_state },
	{ "NV2080_CTRL_CMD_GPU_SET_PARTITIONING_MODE", set_mig_mode },
	{ 0 },
};

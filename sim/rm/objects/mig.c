// SPDX-License-Identifier: MIT
/* MIG: the sessions that grant its capabilities, and what it hides from those who have none. */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/change/mig.h"
#include "sim/rm/objects/mig.h"

/* Being an administrator is not enough (kern_mem_sys_ctrl.c). */
bool drv_mig_monitors(const struct drv_call *call)
{
	return !sim_mig_in_use(call->gpu) ||
	       drv_child_of_kind(call->object->client, &drv_mig_monitor_kind);
}

bool drv_mig_profiles(const struct drv_call *call)
{
	return drv_child_of_kind(call->object, &drv_mig_subscription_kind);
}

/* The driver looks for a subscription, and passes on its failure (kernel_mig_manager.c). */
drv_status drv_mig_check_engines(const struct drv_call *call)
{
	return !sim_mig_in_use(call->gpu) || drv_mig_profiles(call) ? DRV_OK
								    : "NV_ERR_OBJECT_NOT_FOUND";
}

/* A subscription to the whole GPU names no instance, and we have no other (kernel_mig_manager.c).
 */
drv_status drv_mig_check_instance(const struct drv_call *call)
{
	drv_status status = drv_mig_check_engines(call);
	return !status && sim_mig_in_use(call->gpu) ? DRV_INVALID_STATE : status;
}

/* Even an administrator needs the capability's descriptor (os.c). */
static drv_status check_capability(const struct drv_call *call, enum sim_node_kind kind)
{
	return drv_caller_file(call, (int)abi_get(call->params, "capDescriptor"), kind)
		       ? DRV_OK
		       : DRV_NO_PERMISSION;
}

static drv_status construct_monitor(struct drv_call *call)
{
	return check_capability(call, SIM_NODE_MIG_MONITOR);
}

static drv_status construct_config(struct drv_call *call)
{
	return check_capability(call, SIM_NODE_MIG_CONFIG);
}

/*
 * One administrator at a time may subscribe to the whole GPU. An instance needs a capability of its
 * own, and the simulated machine has no nodes for those (gpu_instance_subscription.c).
 */
static drv_status construct_subscription(struct drv_call *call)
{
	if (!sim_or(call->gpu->mig.enabled, false))
		return DRV_NOT_SUPPORTED;
	uint64_t id = abi_get(call->params, "swizzId");
	if (id != abi_const(call->abi, "NVC637_DEVICE_PROFILING_SWIZZID"))
		return sim_mig_find(call->gpu, NULL, (uint32_t)id) ? DRV_NO_PERMISSION
								   : DRV_INVALID_ARGUMENT;
	if (!call->caller->admin)
		return DRV_NO_PERMISSION;
	for (const struct drv_object *other = call->model->clients; other;
	     other = drv_object_next(other))
		if (other->kind == &drv_mig_subscription_kind && other->gpu == call->gpu)
			return "NV_ERR_INVALID_STATE";
	return DRV_OK;
}

const struct drv_kind drv_mig_monitor_kind = { .name = "MIGMonitorSession",
					       .construct = construct_monitor };
const struct drv_kind drv_mig_config_kind = { .name = "MIGConfigSession",
					      .construct = construct_config };
const struct drv_kind drv_mig_subscription_kind = { .name = "GPUInstanceSubscription",
						    .construct = construct_subscription };

/* The first id stands for the whole GPU (kernel_mig_manager.c). */
static drv_status get_active_ids(struct drv_call *call)
{
	const struct sim_mig *mig = &call->gpu->mig;
	if (!sim_or(mig->enabled, false))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, "swizzId", abi_const(call->abi, "NVC637_DEVICE_PROFILING_SWIZZID"));
	for (uint32_t i = 0; i < mig->gpu_instance_count; i++)
		abi_set_at(call->params, "swizzId", i + 1, mig->gpu_instances[i].gpu_instance_id);
	abi_set(call->params, "partitionCount", mig->gpu_instance_count + 1);
	return DRV_OK;
}

static void describe_instance(struct abi_view info, const struct sim_mig_instance *instance)
{
	const uint32_t *engines = instance->engine_count;
	memset(info.bytes, 0, info.type->size);
	abi_set(info, "bValid", true);
	abi_set(info, "swizzId", instance->gpu_instance_id);
	abi_set(info, "gpcCount", instance->slices);
	abi_set(info, "virtualGpcCount", instance->slices);
	abi_set(info, "smCount", instance->sm_count);
	abi_set(info, "grEngCount", engines[SIM_ENGINE_GR]);
	abi_set(info, "ceCount", engines[SIM_ENGINE_COPY]);
	abi_set(info, "nvEncCount", engines[SIM_ENGINE_NVENC]);
	abi_set(info, "nvDecCount", engines[SIM_ENGINE_NVDEC]);
	abi_set(info, "nvJpgCount", engines[SIM_ENGINE_NVJPG]);
	abi_set(info, "nvOfaCount", engines[SIM_ENGINE_OFA]);
	abi_set(info, "span.lo", instance->start);
	abi_set(info, "span.hi", instance->start + MAX(instance->size, 1U) - 1);
	abi_set(info, "memSize", (uint64_t)sim_or(instance->memory.total, 0));
}

/* Unless it asks for all, a client sees only the instance that it has subscribed to. */
static drv_status get_instances(struct drv_call *call)
{
	const struct sim_mig *mig = &call->gpu->mig;
	if (!sim_has(mig->enabled))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, "validPartitionCount", 0);
	if (!sim_mig_in_use(call->gpu) || !abi_get(call->params, "bGetAllPartitionInfo"))
		return DRV_OK;
	if (!call->caller->admin && !drv_child_of_kind(call->object->client, &drv_mig_config_kind))
		return DRV_NO_PERMISSION;
	for (uint32_t i = 0; i < mig->gpu_instance_count; i++)
		describe_instance(abi_at(call->params, "queryPartitionInfo", i),
				  &mig->gpu_instances[i]);
	abi_set(call->params, "validPartitionCount", mig->gpu_instance_count);
	return DRV_OK;
}

const struct drv_control_handler drv_mig_controls[] = {
	{ "NV2080_CTRL_CMD_GPU_GET_ACTIVE_PARTITION_IDS", get_active_ids },
	{ "NV2080_CTRL_CMD_GPU_GET_PARTITIONS", get_instances },
	{ 0 },
};

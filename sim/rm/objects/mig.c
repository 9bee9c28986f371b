// SPDX-License-Identifier: MIT
/* MIG: the sessions that grant its capabilities, and what it hides from those who have none. */
#include <string.h>

#include "sim/rm/internal.h"

/* Being an administrator is not enough (kern_mem_sys_ctrl.c). */
bool rm_mig_monitors(const struct rm_call *call)
{
	return !sim_mig_in_use(call->gpu) ||
	       rm_child_of_kind(call->object->client, &rm_mig_monitor_kind);
}

bool rm_mig_profiles(const struct rm_call *call)
{
	return rm_child_of_kind(call->object, &rm_mig_subscription_kind);
}

/* The driver looks for a subscription, and passes on its failure (kernel_mig_manager.c). */
rm_status rm_mig_check_engines(const struct rm_call *call)
{
	return !sim_mig_in_use(call->gpu) || rm_mig_profiles(call) ? RM_OK
								   : "NV_ERR_OBJECT_NOT_FOUND";
}

/* A subscription to the whole GPU names no instance, and we have no other (kernel_mig_manager.c).
 */
rm_status rm_mig_check_instance(const struct rm_call *call)
{
	rm_status status = rm_mig_check_engines(call);
	return !status && sim_mig_in_use(call->gpu) ? RM_INVALID_STATE : status;
}

/* Even an administrator needs the capability's descriptor (os.c). */
static rm_status check_capability(const struct rm_call *call, enum sim_node_kind kind)
{
	return rm_caller_file(call, (int)abi_get(call->params, "capDescriptor"), kind)
		       ? RM_OK
		       : RM_NO_PERMISSION;
}

static rm_status construct_monitor(struct rm_call *call)
{
	return check_capability(call, SIM_NODE_MIG_MONITOR);
}

static rm_status construct_config(struct rm_call *call)
{
	return check_capability(call, SIM_NODE_MIG_CONFIG);
}

static bool has_instance(const struct sim_mig *mig, uint64_t id)
{
	for (uint32_t i = 0; i < mig->instance_count; i++)
		if (mig->instances[i].gpu_instance_id == id)
			return true;
	return false;
}

/*
 * One administrator at a time may subscribe to the whole GPU. An instance needs a capability of its
 * own, and the simulated machine has no nodes for those (gpu_instance_subscription.c).
 */
static rm_status construct_subscription(struct rm_call *call)
{
	if (!sim_or(call->gpu->mig.enabled, false))
		return RM_NOT_SUPPORTED;
	uint64_t id = abi_get(call->params, "swizzId");
	if (id != abi_const(call->abi, "NVC637_DEVICE_PROFILING_SWIZZID"))
		return has_instance(&call->gpu->mig, id) ? RM_NO_PERMISSION : RM_INVALID_ARGUMENT;
	if (!call->caller->admin)
		return RM_NO_PERMISSION;
	for (const struct rm_object *other = call->model->clients; other;
	     other = rm_object_next(other))
		if (other->kind == &rm_mig_subscription_kind && other->gpu == call->gpu)
			return "NV_ERR_INVALID_STATE";
	return RM_OK;
}

const struct rm_kind rm_mig_monitor_kind = { .name = "MIGMonitorSession",
					     .construct = construct_monitor };
const struct rm_kind rm_mig_config_kind = { .name = "MIGConfigSession",
					    .construct = construct_config };
const struct rm_kind rm_mig_subscription_kind = { .name = "GPUInstanceSubscription",
						  .construct = construct_subscription };

/* The first id stands for the whole GPU (kernel_mig_manager.c). */
static rm_status get_active_ids(struct rm_call *call)
{
	const struct sim_mig *mig = &call->gpu->mig;
	if (!sim_or(mig->enabled, false))
		return RM_NOT_SUPPORTED;
	abi_set(call->params, "swizzId", abi_const(call->abi, "NVC637_DEVICE_PROFILING_SWIZZID"));
	for (uint32_t i = 0; i < mig->instance_count; i++)
		abi_set_at(call->params, "swizzId", i + 1, mig->instances[i].gpu_instance_id);
	abi_set(call->params, "partitionCount", mig->instance_count + 1);
	return RM_OK;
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
	abi_set(info, "memSize", (uint64_t)sim_or(instance->memory.total, 0));
}

/* Unless it asks for all, a client sees only the instance that it has subscribed to. */
static rm_status get_instances(struct rm_call *call)
{
	const struct sim_mig *mig = &call->gpu->mig;
	if (!sim_has(mig->enabled))
		return RM_NOT_SUPPORTED;
	abi_set(call->params, "validPartitionCount", 0);
	if (!sim_mig_in_use(call->gpu) || !abi_get(call->params, "bGetAllPartitionInfo"))
		return RM_OK;
	if (!call->caller->admin && !rm_child_of_kind(call->object->client, &rm_mig_config_kind))
		return RM_NO_PERMISSION;
	for (uint32_t i = 0; i < mig->instance_count; i++)
		describe_instance(abi_at(call->params, "queryPartitionInfo", i),
				  &mig->instances[i]);
	abi_set(call->params, "validPartitionCount", mig->instance_count);
	return RM_OK;
}

const struct rm_control rm_mig_controls[] = {
	{ "NV2080_CTRL_CMD_GPU_GET_ACTIVE_PARTITION_IDS", get_active_ids },
	{ "NV2080_CTRL_CMD_GPU_GET_PARTITIONS", get_instances },
	{ 0 },
};

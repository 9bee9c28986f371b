// SPDX-License-Identifier: MIT
/* The objects at the top of each tree: client, device and subdevice. */
#include "sim/rm/objects/events.h"
#include "sim/rm/objects/space.h"

enum {
	FIRST_BRANCH_WITH_EARLY_DEVICE_CHECK = 550
};

static rm_status construct_client(struct rm_call *call)
{
	call->object->root.file = rm_owning_file(call);
	call->object->root.process = sim_caller_process(call->caller);
	call->object->root.admin = call->caller->admin;
	return RM_OK;
}

static void destruct_client(struct rm_model *model, struct rm_object *object)
{
	if (object->root.file)
		rm_os_events_end(model, NULL, object->handle);
}

static struct sim_gpu *running_gpu(struct sim_machine *machine, uint64_t device_instance)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		struct sim_gpu *gpu = &machine->gpus[i];
		if (gpu->device_instance == device_instance && gpu->state.started)
			return gpu;
	}
	return NULL;
}

/* (device.c, and alloc_free.c before it on later drivers) */
static rm_status construct_device(struct rm_call *call)
{
	bool checked_early = call->abi->branch >= FIRST_BRANCH_WITH_EARLY_DEVICE_CHECK;
	if (!call->params.bytes && checked_early)
		return RM_INVALID_ARGUMENT;
	uint64_t instance = call->params.bytes ? abi_get(call->params, "deviceId") : 0;
	if (instance >= abi_const(call->abi, "NV_MAX_DEVICES"))
		return checked_early ? RM_INVALID_ARGUMENT : "NV_ERR_INVALID_CLASS";
	struct sim_gpu *gpu = running_gpu(call->model->machine, instance);
	if (!gpu)
		return checked_early ? "NV_ERR_INVALID_STATE" : RM_INVALID_ARGUMENT;
	if (!sim_caller_has_open(call->caller, gpu))
		return RM_NO_PERMISSION;
	call->object->gpu = gpu;
	call->object->device.space_mode = call->params.bytes ? abi_get(call->params, "vaMode") : 0;
	return rm_enter_gpu(call, gpu);
}

static void destruct_device(struct rm_model *model, struct rm_object *object)
{
	(void)model;
	rm_space_release(object->device.space);
}

/* A device has one subdevice, which can be allocated once (subdevice.c). */
static rm_status construct_subdevice(struct rm_call *call)
{
	if (call->params.bytes && abi_get(call->params, "subDeviceId"))
		return "NV_ERR_INVALID_CLASS";
	if (rm_child_of_kind(call->object->parent, &rm_subdevice_kind))
		return "NV_ERR_INSUFFICIENT_RESOURCES";
	return RM_OK;
}

const struct rm_kind rm_client_kind = { .name = "RmClientResource",
					.construct = construct_client,
					.destruct = destruct_client };
const struct rm_kind rm_device_kind = { .name = "Device",
					.construct = construct_device,
					.destruct = destruct_device };
const struct rm_kind rm_subdevice_kind = { .name = "Subdevice", .construct = construct_subdevice };

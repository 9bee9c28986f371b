// SPDX-License-Identifier: MIT
/* The objects at the top of each tree: client, device and subdevice. */
#include "sim/rm/objects/device.h"
#include "sim/rm/core/os_events.h"
#include "sim/rm/objects/space.h"

enum {
	FIRST_BRANCH_WITH_EARLY_DEVICE_CHECK = 550
};

static drv_status construct_client(struct drv_call *call)
{
	call->object->root.file = drv_owning_file(call);
	call->object->root.process = sim_caller_process(call->caller);
	call->object->root.admin = call->caller->admin;
	return DRV_OK;
}

static void destruct_client(struct drv_model *model, struct drv_object *object)
{
	if (object->root.file)
		drv_os_events_end(model, NULL, object->handle);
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
static drv_status construct_device(struct drv_call *call)
{
	bool checked_early = call->abi->branch >= FIRST_BRANCH_WITH_EARLY_DEVICE_CHECK;
	if (!call->params.bytes && checked_early)
		return DRV_INVALID_ARGUMENT;
	uint64_t instance = call->params.bytes ? abi_get(call->params, "deviceId") : 0;
	if (instance >= abi_const(call->abi, "NV_MAX_DEVICES"))
		return checked_early ? DRV_INVALID_ARGUMENT : "NV_ERR_INVALID_CLASS";
	struct sim_gpu *gpu = running_gpu(call->model->machine, instance);
	if (!gpu)
		return checked_early ? "NV_ERR_INVALID_STATE" : DRV_INVALID_ARGUMENT;
	if (!sim_caller_has_open(call->caller, gpu))
		return DRV_NO_PERMISSION;
	call->object->gpu = gpu;
	call->object->device.space_mode = call->params.bytes ? abi_get(call->params, "vaMode") : 0;
	return drv_enter_gpu(call, gpu);
}

static void destruct_device(struct drv_model *model, struct drv_object *object)
{
	(void)model;
	drv_space_release(object->device.space);
}

/* A device has one subdevice, which can be allocated once (subdevice.c). */
static drv_status construct_subdevice(struct drv_call *call)
{
	if (call->params.bytes && abi_get(call->params, "subDeviceId"))
		return "NV_ERR_INVALID_CLASS";
	if (drv_child_of_kind(call->object->parent, &drv_subdevice_kind))
		return "NV_ERR_INSUFFICIENT_RESOURCES";
	return DRV_OK;
}

const struct drv_kind drv_client_kind = { .name = "RmClientResource",
					  .construct = construct_client,
					  .destruct = destruct_client };
const struct drv_kind drv_device_kind = { .name = "Device",
					  .construct = construct_device,
					  .destruct = destruct_device };
const struct drv_kind drv_subdevice_kind = { .name = "Subdevice",
					     .construct = construct_subdevice };

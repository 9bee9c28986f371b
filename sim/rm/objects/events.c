// SPDX-License-Identifier: MIT
/* Event objects, and what sets them off (event.c, subdevice_ctrl_event_kernel.c, gpu_rmapi.c). */
#include <stdlib.h>

#include "sim/rm/core/os_events.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/channel.h"
#include "sim/rm/objects/device.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/objects/mig.h"

#define ACTION "NV2080_CTRL_EVENT_SET_NOTIFICATION_ACTION_"
#define FIRST_BRANCH_THAT_POSTS_A_LOSS 555

struct drv_event {
	LIST_ENTRY(drv_event) among_listeners;
	struct drv_object *source;
	struct drv_os_event *target;
	uint32_t handle, index;
	bool without_data, nonstall;
};

static void post(const struct drv_event *event, uint32_t info32, uint32_t info16)
{
	struct drv_posted posted = { NULL, event->handle, event->index, info32, info16 };
	drv_os_event_post(event->target, event->without_data ? NULL : &posted);
}

/* Under MIG, a client without an instance needs a privilege (gpu_rmapi.c). */
static bool may_hear(const struct drv_object *subdevice)
{
	const struct drv_object *client = subdevice->client;
	return !sim_mig_in_use(subdevice->gpu) || client->root.admin ||
	       drv_child_of_kind(client, &drv_mig_monitor_kind);
}

/* Every subdevice of the GPU that has armed the index, and may hear it, does so. */
static void notify(struct drv_model *model, const struct sim_gpu *gpu, const char *name,
		   uint32_t info32, uint32_t info16)
{
	uint64_t index = drv_const(model->abi, "NV2080_NOTIFIERS_", name);
	uint8_t disabled = (uint8_t)abi_const(model->abi, ACTION "DISABLE");
	const struct drv_event *event;
	LIST_FOREACH(event, &drv_gpu_of(model, gpu)->listeners, among_listeners)
		if (event->index == index && event->source->subdevice.actions[index] != disabled &&
		    may_hear(event->source))
			post(event, info32, info16);
	LIST_FOREACH(event, &drv_gpu_of(model, gpu)->listeners, among_listeners)
		if (event->source->subdevice.actions[index] ==
			    abi_const(model->abi, ACTION "SINGLE") &&
		    may_hear(event->source))
			event->source->subdevice.actions[index] = disabled;
}

/* These need no arming (event_notification.c). */
void drv_events_interrupt(struct drv_model *model, const struct sim_gpu *gpu, const char *name)
{
	uint64_t index = drv_const(model->abi, "NV2080_NOTIFIERS_", name);
	const struct drv_event *event;
	LIST_FOREACH(event, &drv_gpu_of(model, gpu)->listeners, among_listeners)
		if (event->nonstall && event->index == index)
			post(event, 0, 0);
}

/* Drivers before 555 tell nobody, and the next two post the Xid (osinit.c). */
static void notify_loss(struct drv_model *model, const struct sim_gpu *gpu, uint32_t xid)
{
	uint64_t unused = 0;
	if (abi_find_const(model->abi, "NV2080_NOTIFIERS_GPU_UNAVAILABLE", &unused))
		notify(model, gpu, "GPU_UNAVAILABLE", xid, 0);
	else if (model->abi->branch >= FIRST_BRANCH_THAT_POSTS_A_LOSS)
		notify(model, gpu, "RC_ERROR", xid, 0);
}

/* An Xid's second word would name a MIG instance (kernel_rc_notification.c, gpu.c). */
static void post_notice(struct drv_model *model, struct sim_notice notice)
{
	static const char *const notifiers[] = { [SIM_NOTICE_XID] = "RC_ERROR",
						 [SIM_NOTICE_CORRECTED] = "ECC_SBE",
						 [SIM_NOTICE_UNCORRECTED] = "ECC_DBE" };
	const struct sim_gpu *gpu = &model->machine->gpus[notice.gpu];
	if (!gpu->state.lost)
		drv_firmware_event(model, gpu,
				   notice.kind == SIM_NOTICE_XID ? "OS_ERROR_LOG" : "POST_EVENT", 0,
				   0);
	if (notice.kind == SIM_NOTICE_LOST)
		notify_loss(model, gpu, notice.value);
	else if (notice.kind == SIM_NOTICE_RECOVERY)
		notify(model, gpu, "GPU_RECOVERY_ACTION", 0, notice.value);
	else if (!gpu->state.lost)
		notify(model, gpu, notifiers[notice.kind], notice.value, 0);
}

void drv_events_follow_log(struct drv_model *model)
{
	const struct sim_log *log = &model->machine->log;
	for (int slot; (slot = sim_ring_slot(&log->notice_ring, &model->notices_seen)) >= 0;
	     model->notices_seen++)
		post_notice(model, log->notices[slot]);
}

/* The generic class takes its real one from the parameters (alloc_free.c). */
static drv_status check_class(const struct drv_call *call)
{
	uint64_t class = call->object->class->id;
	if (class == abi_class(call->abi, "NV01_EVENT")->id)
		class = abi_get(call->params, "hClass");
	if (class == abi_class(call->abi, "NV01_EVENT_OS_EVENT")->id)
		return DRV_OK;
	bool is_callback = class == abi_class(call->abi, "NV01_EVENT_KERNEL_CALLBACK")->id ||
			   class == abi_class(call->abi, "NV01_EVENT_KERNEL_CALLBACK_EX")->id;
	return is_callback ? "NV_ERR_ILLEGAL_ACTION" : "NV_ERR_INVALID_CLASS";
}

static drv_status construct(struct drv_call *call)
{
	const struct abi *abi = call->abi;
	struct drv_object *object = call->object;
	uint64_t client = abi_get(call->params, "hParentClient");
	uint64_t index = abi_get(call->params, "notifyIndex");
	drv_status status = check_class(call);
	if (status)
		return status;
	if (client && client != object->client->handle)
		return DRV_NOT_SUPPORTED;
	struct drv_object *source = drv_named_object(call, "hSrcResource", &drv_subdevice_kind);
	if (!source)
		return "NV_ERR_INVALID_OBJECT";
	struct drv_os_event *target = drv_os_event_find(call->model, object->client->handle,
							abi_get(call->params, "data"));
	if (!target)
		return DRV_NOT_FOUND;
	struct drv_event *event = drv_object_state(call, sizeof(*event));
	if (!event)
		return DRV_NO_MEMORY;
	*event = (struct drv_event){
		.source = source,
		.target = target,
		.handle = object->handle,
		.index = (uint32_t)abi_bits_get(abi, "NV0005_NOTIFY_INDEX_INDEX", index),
		.without_data = index & abi_const(abi, "NV01_EVENT_WITHOUT_EVENT_DATA"),
		.nonstall = index & abi_const(abi, "NV01_EVENT_NONSTALL_INTR"),
	};
	target->references++;
	source->subdevice.event_count++;
	drv_depend_on(call, source);
	LIST_INSERT_HEAD(&drv_gpu_of(call->model, source->gpu)->listeners, event, among_listeners);
	return DRV_OK;
}

static void destruct(struct drv_model *model, struct drv_object *object)
{
	(void)model;
	struct drv_event *event = object->event;
	if (!event)
		return;
	LIST_REMOVE(event, among_listeners);
	event->source->subdevice.event_count--;
	drv_os_event_release(event->target);
	free(event);
}

const struct drv_kind drv_event_kind = {
	.name = "Event",
	.alias = "EventApi",
	.construct = construct,
	.destruct = destruct,
};

/* An index stays armed when its event object is freed. */
static drv_status set_notification(struct drv_call *call)
{
	const struct abi *abi = call->abi;
	uint8_t *actions = call->object->subdevice.actions;
	uint64_t index = abi_get(call->params, "event"), action = abi_get(call->params, "action");
	uint64_t disabled = abi_const(abi, ACTION "DISABLE");
	if (!call->object->subdevice.event_count)
		return DRV_INVALID_STATE;
	if (index >= MIN(abi_const(abi, "NV2080_NOTIFIERS_MAXCOUNT"), DRV_MAX_NOTIFIERS) ||
	    index == abi_const(abi, "NV2080_NOTIFIERS_TIMER") ||
	    action > abi_const(abi, ACTION "REPEAT"))
		return DRV_INVALID_ARGUMENT;
	if (action != disabled && actions[index] != disabled)
		return DRV_INVALID_STATE;
	actions[index] = (uint8_t)action;
	return DRV_OK;
}

static drv_status trigger(struct drv_call *call)
{
	notify(call->model, call->gpu, "SW", 0, 0);
	return DRV_OK;
}

const struct drv_control_handler drv_event_controls[] = {
	{ "NV2080_CTRL_CMD_EVENT_SET_NOTIFICATION", set_notification },
	{ "NV2080_CTRL_CMD_EVENT_SET_TRIGGER", trigger },
	{ 0 },
};

// SPDX-License-Identifier: MIT
/* Controls on channels and groups (kernel_channel.c, kernel_channel_group_api.c). */
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "sim/rm/controls/channels.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/work/userd.h"

#define HW_STATE "NVB06F_CTRL_CMD_CHANNEL_HW_STATE_"

const struct drv_kind drv_diagnostics_kind = { .name = "DiagApi" };

static struct drv_group *group_of(const struct drv_object *object)
{
	return object->kind == &drv_group_kind ? object->group : object->channel->group;
}

/* In a space that UVM owns, it must first give a GR channel its context. */
static bool is_schedulable(const struct drv_channel *channel)
{
	return !channel->space->external || channel->group->bound.runlist || channel->has_context;
}

static drv_status set_enabled(const struct drv_call *call, struct drv_channel *channel)
{
	struct drv_engine engine =
		channel->group->bound.type ? channel->group->bound : channel->group->engine;
	if (!engine.type)
		drv_engine_of_type(call, abi_const(call->abi, "NV2080_ENGINE_TYPE_GR0"), &engine);
	drv_status status = drv_channel_bind(channel, engine);
	bool skips = abi_has(call->params, "bSkipEnable") && abi_get(call->params, "bSkipEnable");
	if (!status && !skips)
		channel->enabled = abi_get(call->params, "bEnable");
	return status;
}

static drv_status schedule_channel(struct drv_call *call)
{
	struct drv_channel *channel = call->object->channel;
	return is_schedulable(channel) ? set_enabled(call, channel) : DRV_INVALID_STATE;
}

static drv_status schedule_group(struct drv_call *call)
{
	struct drv_channel *channel;
	drv_status status = DRV_OK;
	LIST_FOREACH(channel, &call->object->group->channels, in_group)
		if (!is_schedulable(channel))
			return DRV_INVALID_STATE;
	LIST_FOREACH(channel, &call->object->group->channels, in_group)
		status = status ? status : set_enabled(call, channel);
	return status;
}

static drv_status bind(struct drv_call *call)
{
	struct drv_engine engine;
	if (!drv_engine_of_type(call, abi_get(call->params, "engineType"), &engine))
		return DRV_INVALID_ARGUMENT;
	struct drv_channel *channel;
	drv_status status = DRV_OK;
	LIST_FOREACH(channel, &group_of(call->object)->channels, in_group)
		if (!status &&
		    (call->object->kind == &drv_group_kind || channel->object == call->object))
			status = drv_channel_bind(channel, engine);
	return status;
}

/* The channel is reported as failed, but no Xid is logged. */
static drv_status stop_channel(struct drv_call *call)
{
	struct drv_channel *channel = call->object->channel;
	channel->enabled = false;
	drv_channel_notify(channel, "ERROR",
			   (uint32_t)abi_const(call->abi, "ROBUST_CHANNEL_PREEMPTIVE_REMOVAL"),
			   channel->group->bound.type);
	return DRV_OK;
}

/* The token names the runlist, so there is none before that is known (kernel_fifo_tu102.c). */
static drv_status get_token(struct drv_call *call)
{
	const struct drv_channel *channel = call->object->channel;
	if (!channel->has_runlist)
		return DRV_INVALID_STATE;
	abi_set(call->params, "workSubmitToken", drv_channel_token(channel));
	drv_channel_notify(channel, "WORK_SUBMIT_TOKEN", drv_channel_token(channel), 0);
	return DRV_OK;
}

static drv_status set_timeslice(struct drv_call *call)
{
	uint64_t timeslice_us = abi_get(call->params, "timesliceUs");
	if (!timeslice_us)
		return DRV_INVALID_ARGUMENT;
	call->object->group->timeslice_us = timeslice_us;
	return DRV_OK;
}

static drv_status get_timeslice(struct drv_call *call)
{
	abi_set(call->params, "timesliceUs", call->object->group->timeslice_us);
	return DRV_OK;
}

/* Here all channels get equal turns at any level. */
static drv_status set_interleave(struct drv_call *call)
{
	return abi_get(call->params, "tsgInterleaveLevel") <=
			       abi_const(call->abi, "NVA06C_CTRL_INTERLEAVE_LEVEL_HIGH")
		       ? DRV_OK
		       : DRV_INVALID_ARGUMENT;
}

static drv_status get_group_info(struct drv_call *call)
{
	abi_set(call->params, "tsgID", call->object->group->id.start);
	return DRV_OK;
}

static drv_status get_hardware_state(struct drv_call *call)
{
	const struct drv_channel *channel = call->object->channel;
	bool faulted = channel->fault.type;
	bool pending = channel->running || drv_userd_put(channel) != channel->stream.get;
	abi_set(call->params, "state",
		drv_bits(call->abi, HW_STATE, "PENDING", pending && !channel->killed) |
			drv_bits(call->abi, HW_STATE, "ACQUIRE_FAIL", channel->waiting) |
			drv_bits(call->abi, HW_STATE, "ENG_FAULTED",
				 faulted && !channel->fault.in_host) |
			drv_bits(call->abi, HW_STATE, "PBDMA_FAULTED",
				 faulted && channel->fault.in_host));
	return DRV_OK;
}

static drv_status get_fault(struct drv_call *call)
{
	const struct drv_channel *channel = call->object->channel;
	memset(call->params.bytes, 0, call->params.type->size);
	if (!channel->fault.type)
		return DRV_OK;
	char text[32];
	text_format(text, sizeof(text), "FAULT_%s", channel->fault.type);
	abi_set(call->params, "addrHi", channel->fault.address >> 32);
	abi_set(call->params, "addrLo", channel->fault.address);
	abi_set(call->params, "faultType",
		drv_const(call->abi, "NV_PFAULT_FAULT_TYPE_", channel->fault.type));
	abi_set_text(call->params, "faultString", text);
	return DRV_OK;
}

/* (kernel_fifo_ctrl.c) */
static drv_status get_channel_state(struct drv_call *call)
{
	if (abi_get(call->params, "hClient") != call->object->client->handle)
		return "NV_ERR_INVALID_CLIENT";
	const struct drv_object *object = drv_named_object(call, "hChannel", &drv_channel_kind);
	if (!object)
		return DRV_NOT_FOUND;
	const struct drv_channel *channel = object->channel;
	drv_set_if_present(call->params, "bBound", channel->has_runlist);
	abi_set(call->params, "bRunlistSet", channel->has_runlist);
	abi_set(call->params, "bEnabled", channel->enabled && !channel->killed);
	abi_set(call->params, "bScheduled", channel->enabled && !channel->killed);
	abi_set(call->params, "bCpuMap", false);
	abi_set(call->params, "bContention", false);
	abi_set(call->params, "bDeferRC", false);
	return DRV_OK;
}

/* Turns handles into channel numbers (kernel_fifo_ctrl.c). */
static drv_status get_channel_list(struct drv_call *call)
{
	uint64_t count = abi_get(call->params, "numChannels");
	size_t size = count * sizeof(uint32_t);
	if (!count || size > abi_const(call->abi, "RMAPI_PARAM_COPY_MAX_PARAMS_SIZE"))
		return DRV_INVALID_ARGUMENT;
	uint32_t *words = malloc(size);
	if (!words)
		return DRV_NO_MEMORY;
	drv_status status =
		drv_copy_in(call, abi_get(call->params, "pChannelHandleList"), words, size);
	for (size_t i = 0; !status && i < count; i++) {
		const struct drv_object *object = drv_object_find(call->object->client, words[i]);
		words[i] =
			(uint32_t)(object && object->kind == &drv_channel_kind
					   ? object->channel->id.start
					   : abi_const(call->abi, "NV0080_CTRL_FIFO_GET_"
								  "CHANNELLIST_INVALID_CHANNEL"));
	}
	if (!status)
		status = drv_copy_out(call, abi_get(call->params, "pChannelList"), words, size);
	free(words);
	return status;
}

const struct drv_control_handler drv_channel_controls[] = {
	{ "NVA06F_CTRL_CMD_GPFIFO_SCHEDULE", schedule_channel },
	{ "NVA06F_CTRL_CMD_BIND", bind },
	{ "NVA06F_CTRL_CMD_STOP_CHANNEL", stop_channel },
	{ "NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN", get_token },
	{ "NVB06F_CTRL_CMD_GET_CHANNEL_HW_STATE", get_hardware_state },
	{ "NV906F_CTRL_CMD_GET_MMU_FAULT_INFO", get_fault },
	{ "NVA06C_CTRL_CMD_GPFIFO_SCHEDULE", schedule_group },
	{ "NVA06C_CTRL_CMD_BIND", bind },
	{ "NVA06C_CTRL_CMD_SET_TIMESLICE", set_timeslice },
	{ "NVA06C_CTRL_CMD_GET_TIMESLICE", get_timeslice },
	{ "NVA06C_CTRL_CMD_SET_INTERLEAVE_LEVEL", set_interleave },
	{ "NVA06C_CTRL_CMD_GET_INFO", get_group_info },
	{ "NV208F_CTRL_CMD_FIFO_GET_CHANNEL_STATE", get_channel_state },
	{ "NV0080_CTRL_CMD_FIFO_GET_CHANNELLIST", get_channel_list },
	{ 0 },
};

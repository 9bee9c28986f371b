// SPDX-License-Identifier: MIT
/* Controls on channels and groups (kernel_channel.c, kernel_channel_group_api.c). */
#include <stdlib.h>
#include <string.h>

#include "sim/rm/objects/channel.h"

#define HW_STATE "NVB06F_CTRL_CMD_CHANNEL_HW_STATE_"

const struct rm_kind rm_diagnostics_kind = { .name = "DiagApi" };

static struct rm_group *group_of(const struct rm_object *object)
{
	return object->kind == &rm_group_kind ? object->group : object->channel->group;
}

/* In a space that UVM owns, it must first give a GR channel its context. */
static bool is_schedulable(const struct rm_channel *channel)
{
	return !channel->space->external || channel->group->bound.runlist || channel->has_context;
}

static rm_status set_enabled(const struct rm_call *call, struct rm_channel *channel)
{
	struct rm_engine engine =
		channel->group->bound.type ? channel->group->bound : channel->group->engine;
	if (!engine.type)
		rm_engine_of_type(call, abi_const(call->abi, "NV2080_ENGINE_TYPE_GR0"), &engine);
	rm_status status = rm_channel_bind(channel, engine);
	bool skips = abi_has(call->params, "bSkipEnable") && abi_get(call->params, "bSkipEnable");
	if (!status && !skips)
		channel->enabled = abi_get(call->params, "bEnable");
	return status;
}

static rm_status schedule_channel(struct rm_call *call)
{
	struct rm_channel *channel = call->object->channel;
	return is_schedulable(channel) ? set_enabled(call, channel) : RM_INVALID_STATE;
}

static rm_status schedule_group(struct rm_call *call)
{
	struct rm_channel *channel;
	rm_status status = RM_OK;
	LIST_FOREACH(channel, &call->object->group->channels, in_group)
		if (!is_schedulable(channel))
			return RM_INVALID_STATE;
	LIST_FOREACH(channel, &call->object->group->channels, in_group)
		status = status ? status : set_enabled(call, channel);
	return status;
}

static rm_status bind(struct rm_call *call)
{
	struct rm_engine engine;
	if (!rm_engine_of_type(call, abi_get(call->params, "engineType"), &engine))
		return RM_INVALID_ARGUMENT;
	struct rm_channel *channel;
	rm_status status = RM_OK;
	LIST_FOREACH(channel, &group_of(call->object)->channels, in_group)
		if (!status &&
		    (call->object->kind == &rm_group_kind || channel->object == call->object))
			status = rm_channel_bind(channel, engine);
	return status;
}

/* The channel is reported as failed, but no Xid is logged. */
static rm_status stop_channel(struct rm_call *call)
{
	struct rm_channel *channel = call->object->channel;
	channel->enabled = false;
	rm_channel_notify(channel, "ERROR",
			  (uint32_t)abi_const(call->abi, "ROBUST_CHANNEL_PREEMPTIVE_REMOVAL"),
			  channel->group->bound.type);
	return RM_OK;
}

/* The token names the runlist, so there is none before that is known (kernel_fifo_tu102.c). */
static rm_status get_token(struct rm_call *call)
{
	const struct rm_channel *channel = call->object->channel;
	if (!channel->has_runlist)
		return RM_INVALID_STATE;
	abi_set(call->params, "workSubmitToken", rm_channel_token(channel));
	rm_channel_notify(channel, "WORK_SUBMIT_TOKEN", rm_channel_token(channel), 0);
	return RM_OK;
}

static rm_status set_timeslice(struct rm_call *call)
{
	uint64_t timeslice_us = abi_get(call->params, "timesliceUs");
	if (!timeslice_us)
		return RM_INVALID_ARGUMENT;
	call->object->group->timeslice_us = timeslice_us;
	return RM_OK;
}

static rm_status get_timeslice(struct rm_call *call)
{
	abi_set(call->params, "timesliceUs", call->object->group->timeslice_us);
	return RM_OK;
}

/* Here all channels get equal turns at any level. */
static rm_status set_interleave(struct rm_call *call)
{
	return abi_get(call->params, "tsgInterleaveLevel") <=
			       abi_const(call->abi, "NVA06C_CTRL_INTERLEAVE_LEVEL_HIGH")
		       ? RM_OK
		       : RM_INVALID_ARGUMENT;
}

static rm_status get_group_info(struct rm_call *call)
{
	abi_set(call->params, "tsgID", call->object->group->id.start);
	return RM_OK;
}

static rm_status get_hardware_state(struct rm_call *call)
{
	const struct rm_channel *channel = call->object->channel;
	bool faulted = channel->fault.type;
	bool pending = channel->running || rm_userd_put(channel) != channel->stream.get;
	abi_set(call->params, "state",
		rm_bits(call->abi, HW_STATE, "PENDING", pending && !channel->killed) |
			rm_bits(call->abi, HW_STATE, "ACQUIRE_FAIL", channel->waiting) |
			rm_bits(call->abi, HW_STATE, "ENG_FAULTED",
				faulted && !channel->fault.in_host) |
			rm_bits(call->abi, HW_STATE, "PBDMA_FAULTED",
				faulted && channel->fault.in_host));
	return RM_OK;
}

static rm_status get_fault(struct rm_call *call)
{
	const struct rm_channel *channel = call->object->channel;
	memset(call->params.bytes, 0, call->params.type->size);
	if (!channel->fault.type)
		return RM_OK;
	char text[32];
	text_format(text, sizeof(text), "FAULT_%s", channel->fault.type);
	abi_set(call->params, "addrHi", channel->fault.address >> 32);
	abi_set(call->params, "addrLo", channel->fault.address);
	abi_set(call->params, "faultType",
		rm_const(call->abi, "NV_PFAULT_FAULT_TYPE_", channel->fault.type));
	abi_set_text(call->params, "faultString", text);
	return RM_OK;
}

/* (kernel_fifo_ctrl.c) */
static rm_status get_channel_state(struct rm_call *call)
{
	if (abi_get(call->params, "hClient") != call->object->client->handle)
		return "NV_ERR_INVALID_CLIENT";
	const struct rm_object *object = rm_named_object(call, "hChannel", &rm_channel_kind);
	if (!object)
		return RM_NOT_FOUND;
	const struct rm_channel *channel = object->channel;
	rm_set_if_present(call->params, "bBound", channel->has_runlist);
	abi_set(call->params, "bRunlistSet", channel->has_runlist);
	abi_set(call->params, "bEnabled", channel->enabled && !channel->killed);
	abi_set(call->params, "bScheduled", channel->enabled && !channel->killed);
	abi_set(call->params, "bCpuMap", false);
	abi_set(call->params, "bContention", false);
	abi_set(call->params, "bDeferRC", false);
	return RM_OK;
}

/* Turns handles into channel numbers (kernel_fifo_ctrl.c). */
static rm_status get_channel_list(struct rm_call *call)
{
	uint64_t count = abi_get(call->params, "numChannels");
	size_t size = count * sizeof(uint32_t);
	if (!count || size > abi_const(call->abi, "RMAPI_PARAM_COPY_MAX_PARAMS_SIZE"))
		return RM_INVALID_ARGUMENT;
	uint32_t *words = malloc(size);
	if (!words)
		return RM_NO_MEMORY;
	rm_status status =
		rm_copy_in(call, abi_get(call->params, "pChannelHandleList"), words, size);
	for (size_t i = 0; !status && i < count; i++) {
		const struct rm_object *object = rm_object_find(call->object->client, words[i]);
		words[i] =
			(uint32_t)(object && object->kind == &rm_channel_kind
					   ? object->channel->id.start
					   : abi_const(call->abi, "NV0080_CTRL_FIFO_GET_"
								  "CHANNELLIST_INVALID_CHANNEL"));
	}
	if (!status)
		status = rm_copy_out(call, abi_get(call->params, "pChannelList"), words, size);
	free(words);
	return status;
}

const struct rm_control rm_channel_controls[] = {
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

// SPDX-License-Identifier: MIT
/* Making and ending channels (kernel_channel.c). */
#include <stdlib.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/processes.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/channel.h"
#include "sim/rm/objects/memory.h"
#include "sim/rm/objects/space.h"

static bool has_flag(const struct drv_call *call, const char *flag)
{
	char name[96];
	text_format(name, sizeof(name), "NVOS04_FLAGS_%s", flag);
	return abi_bits_get(call->abi, name, abi_get(call->params, "flags"));
}

/* Before Hopper the host engine has 40 bits for an address (uvm_turing.c, uvm_ada.c). */
static bool can_reach_ring(const struct drv_call *call, uint64_t entries)
{
	uint64_t size = entries * abi_const(call->abi, "NVC56F_GP_ENTRY__SIZE");
	return call->gpu->chip.architecture >= SIM_HOPPER ||
	       abi_get(call->params, "gpFifoOffset") <= BIT(40) - size;
}

static drv_status check_request(const struct drv_call *call)
{
	uint64_t entries = abi_get(call->params, "gpFifoEntries");
	if (has_flag(call, "CHANNEL_TYPE"))
		return DRV_NOT_SUPPORTED;
	if (abi_get(call->params, "hContextShare") && abi_get(call->params, "hVASpace"))
		return DRV_INVALID_ARGUMENT;
	if (sim_or(call->gpu->mig.enabled, false) && !sim_mig_in_use(call->gpu))
		return DRV_INVALID_STATE;
	/* Secure channels wait for the GPU to be attested. The rest is the firmware's choice. */
	if (call->model->machine->faults.confidential)
		return has_flag(call, "CC_SECURE") ? "NV_ERR_NOT_READY" : DRV_NOT_SUPPORTED;
	if (entries < 2 || entries & (entries - 1) || !can_reach_ring(call, entries) ||
	    abi_get(call->params, "gpFifoOffset") % abi_const(call->abi, "NVC56F_GP_ENTRY__SIZE"))
		return DRV_INVALID_ARGUMENT;
	return DRV_OK;
}

static drv_status find_group(struct drv_call *call, struct drv_channel *channel)
{
	const struct drv_object *parent = call->object->parent;
	if (parent->kind != &drv_group_kind) {
		if (abi_get(call->params, "hContextShare"))
			return DRV_INVALID_ARGUMENT;
		channel->group = &channel->own_group;
		return drv_group_start(call, channel->group);
	}
	channel->group = parent->group;
	uint64_t type = abi_get(call->params, "engineType"), own_type = parent->group->engine.type;
	bool other_engine = type && own_type && type != own_type;
	return abi_get(call->params, "hVASpace") || other_engine ? DRV_INVALID_ARGUMENT : DRV_OK;
}

/* Either all channels of a group name a context share, or none does. */
static drv_status take_space(struct drv_call *call, struct drv_channel *channel)
{
	struct drv_group *group = channel->group;
	bool named = abi_get(call->params, "hContextShare");
	if (!LIST_EMPTY(&group->channels) && named == group->without_shares)
		return DRV_INVALID_ARGUMENT;
	if (!named) {
		if (!group->space || !group->space->has_directory || group->subcontexts)
			return DRV_INVALID_STATE;
		channel->space = drv_space_hold(group->space);
		return DRV_OK;
	}
	struct drv_object *share = drv_named_object(call, "hContextShare", &drv_share_kind);
	if (!share)
		return drv_wrong_handle(call, "hContextShare");
	if (share->parent != call->object->parent)
		return "NV_ERR_INVALID_OBJECT_PARENT";
	drv_depend_on(call, share);
	channel->space = drv_space_hold(share->share->space);
	return DRV_OK;
}

static drv_status take_notifier(const struct drv_call *call, struct drv_channel *channel)
{
	uint64_t handle = abi_get(call->params, "hObjectError");
	if (!handle)
		handle = channel->group->notifier;
	uint64_t for_ecc = abi_get(call->params, "hObjectEccError");
	if (for_ecc && !drv_storage_of(call->object->client, for_ecc))
		return DRV_INVALID_STATE;
	struct drv_storage *notifier = drv_storage_of(call->object->client, handle);
	if (notifier)
		channel->notifier = drv_storage_hold(notifier);
	return notifier || !handle ? DRV_OK : DRV_INVALID_STATE;
}

/* (kernel_channel_gv100.c) */
static drv_status take_userd(struct drv_call *call, struct drv_channel *channel)
{
	uint64_t handle = abi_get(call->params, "hUserdMemory");
	uint64_t size = abi_struct(call->abi, "Nvc56fControl")->size;
	struct drv_storage *userd = drv_storage_of(call->object->client, handle);
	/* USERD that the driver allocates is not modelled. */
	if (!userd)
		return handle ? DRV_NOT_FOUND : DRV_NOT_SUPPORTED;
	/* The hardware is not told the low bits of its address. */
	channel->userd_offset = round_down(abi_get(call->params, "userdOffset"), size);
	if (abi_get(call->params, "userdOffset") > userd->size - size)
		return DRV_INVALID_ARGUMENT;
	if (userd->asked_alignment && userd->asked_alignment < size)
		return "NV_ERR_INVALID_ADDRESS";
	if (userd->place == DRV_CALLER)
		drv_depend_on(call, drv_object_find(call->object->client, (uint32_t)handle));
	channel->userd = drv_storage_hold(userd);
	/* The driver clears one in system memory (kernel_channel.c). */
	for (uint64_t at = 0, zero = 0; userd->place != DRV_VIDEO && at < size; at += sizeof(zero))
		drv_storage_write(userd, channel->userd_offset + at, &zero, sizeof(zero));
	return DRV_OK;
}

drv_status drv_channel_bind(struct drv_channel *channel, struct drv_engine engine)
{
	struct drv_group *group = channel->group;
	/* (kernel_fifo_gm107.c) The firmware has also been told the engine of the group. */
	if ((group->bound.type && group->bound.runlist != engine.runlist) ||
	    (group->engine.type && group->engine.runlist != engine.runlist))
		return DRV_INVALID_STATE;
	if (!group->bound.type)
		group->bound = group->engine.type ? group->engine : engine;
	channel->has_runlist = true;
	return DRV_OK;
}

static drv_status enrol(struct drv_call *call, struct drv_channel *channel)
{
	struct drv_model *model = call->model;
	struct drv_group *group = channel->group;
	struct drv_placement where = { MAX(DRV_FIRST_CHANNEL, sim_process_count(call->gpu)),
				       DRV_MAX_CHANNELS, 1, 1 };
	if (!drv_ranges_place(&drv_gpu_of(model, call->gpu)->channels, &channel->id, where))
		return DRV_NO_MEMORY;
	group->without_shares = !abi_get(call->params, "hContextShare");
	LIST_INSERT_HEAD(&group->channels, channel, in_group);

	/* An administrator's channel is privileged, whether or not that was asked for. */
	channel->privileged = call->caller->admin;
	channel->may_copy_physically =
		channel->privileged && !has_flag(call, "CHANNEL_DENY_PHYSICAL_MODE_CE");
	channel->may_manage_mmu =
		channel->privileged && !has_flag(call, "CHANNEL_DENY_AUTH_LEVEL_PRIV");
	abi_set(call->params, "flags",
		abi_get(call->params, "flags") |
			abi_bits_put(call->abi, "NVOS04_FLAGS_PRIVILEGED_CHANNEL",
				     channel->privileged));
	abi_set(call->params, "cid", ++model->channels_made);
	model->channel_count++;
	channel->gpu->state.channel_count++;
	model->privileged_channel_count += channel->privileged;

	/* Blackwell numbers channels by runlist, so it needs one from the start. */
	channel->has_runlist = group->bound.type;
	if (call->gpu->chip.architecture >= SIM_BLACKWELL)
		return drv_channel_bind(channel, group->engine);
	return DRV_OK;
}

static drv_status construct(struct drv_call *call)
{
	drv_status status = check_request(call);
	if (status)
		return status;
	struct drv_channel *channel = drv_object_state(call, sizeof(*channel));
	if (!channel)
		return DRV_NO_MEMORY;
	channel->model = call->model;
	channel->object = call->object;
	channel->gpu = call->gpu;
	channel->ring_address = abi_get(call->params, "gpFifoOffset");
	channel->ring_entries = (uint32_t)abi_get(call->params, "gpFifoEntries");
	status = find_group(call, channel);
	if (!status)
		status = take_notifier(call, channel);
	if (!status)
		status = take_space(call, channel);
	if (!status)
		status = take_userd(call, channel);
	return status ? status : enrol(call, channel);
}

void drv_channel_halt(struct drv_channel *channel)
{
	if (channel->running)
		LIST_REMOVE(channel, among_running);
	channel->running = false;
}

static void destruct(struct drv_model *model, struct drv_object *object)
{
	struct drv_channel *channel = object->channel;
	if (!channel)
		return;
	if (channel->id.size) {
		drv_channel_halt(channel);
		drv_ranges_remove(&drv_gpu_of(model, channel->gpu)->channels, &channel->id);
		LIST_REMOVE(channel, in_group);
		model->channel_count--;
		channel->gpu->state.channel_count--;
		model->privileged_channel_count -= channel->privileged;
	}
	drv_group_end(model, &channel->own_group);
	drv_storage_release(channel->userd);
	drv_storage_release(channel->notifier);
	drv_space_release(channel->space);
	free(channel);
}

const struct drv_kind drv_channel_kind = {
	.name = "KernelChannel",
	.in_class_list = true,
	.construct = construct,
	.destruct = destruct,
};

/* (kernel_fifo_tu102.c, kernel_fifo_gb202.c) */
uint32_t drv_channel_token(const struct drv_channel *channel)
{
	const struct abi *abi = channel->model->abi;
	bool is_gb20x = channel->gpu->chip.sm_major == 12;
	return (uint32_t)(abi_bits_put(abi, "NV_CTRL_VF_DOORBELL_VECTOR", channel->id.start) |
			  abi_bits_put(abi, "NV_CTRL_VF_DOORBELL_RUNLIST_ID",
				       channel->group->bound.runlist) |
			  abi_bits_put(abi, "NV_VIRTUAL_FUNCTION_DOORBELL_RUNLIST_DOORBELL",
				       is_gb20x));
}

/* The word with the status is written last (method_notification.c). */
void drv_channel_notify(const struct drv_channel *channel, const char *entry, uint32_t info32,
			uint32_t info16)
{
	const struct abi *abi = channel->model->abi;
	uint32_t words[8] = { 0 };
	struct abi_view note = abi_view(abi, abi_struct(abi, "NvNotification"), words);
	uint64_t time_ns = drv_timer_ns(channel->model, sim_now_ns());
	uint64_t start =
		drv_const(abi, "NV_CHANNELGPFIFO_NOTIFICATION_TYPE_", entry) * note.type->size;
	abi_set_at(note, "timeStamp.nanoseconds", 0, time_ns);
	abi_set_at(note, "timeStamp.nanoseconds", 1, time_ns >> 32);
	abi_set(note, "info32", info32);
	abi_set(note, "info16", info16);
	abi_set(note, "status", UINT16_MAX);
	for (size_t i = 0; channel->notifier && i < note.type->size / sizeof(words[0]); i++)
		drv_storage_write(channel->notifier, start + i * sizeof(words[0]), &words[i],
				  sizeof(words[0]));
}

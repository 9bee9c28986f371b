// SPDX-License-Identifier: MIT
/*
 * The usermode page (usermode_api.c, clc361.h). A store to memory tells nobody, so each mapped file
 * has a page of its own, whose doorbell we keep looking at.
 */
#include <unistd.h>

#include "sim/rm/work/doorbell.h"
#include "sim/rm/work/userd.h"

#define SILENT UINT32_MAX

static _Atomic uint32_t *word_at(const struct drv_model *model, const struct drv_file *file,
				 const char *name)
{
	return (void *)(file->usermode.bytes + abi_const(model->abi, name));
}

static drv_status construct(struct drv_call *call)
{
	if (!call->params.bytes)
		return DRV_OK;
	call->object->write_only = abi_get(call->params, "bBar1Mapping");
	if (!abi_get(call->params, "bPriv"))
		return DRV_OK;
	return call->object->write_only ? DRV_NO_PERMISSION : "NV_ERR_INVALID_PARAMETER";
}

static uint64_t mappable_bytes(const struct drv_call *call)
{
	return abi_const(call->abi, "NVC361_NV_USERMODE__SIZE");
}

static void show_time(const struct drv_model *model, const struct drv_file *file, uint64_t now_ns)
{
	uint64_t time_ns = file->usermode.write_only ? 0 : drv_timer_ns(model, now_ns);
	*word_at(model, file, "NVC361_TIME_1") = (uint32_t)(time_ns >> 32);
	*word_at(model, file, "NVC361_TIME_0") = (uint32_t)time_ns;
}

static drv_status map(struct drv_call *call, struct drv_cpu_mapping *mapping)
{
	struct drv_file *file = mapping->file;
	if (mapping->offset)
		return DRV_NOT_SUPPORTED;
	file->usermode.bytes =
		drv_file_share(file, round_up(mapping->length, (uint64_t)getpagesize()), false);
	if (!file->usermode.bytes)
		return DRV_NO_MEMORY;
	file->usermode.process = call->object->client->root.process;
	file->usermode.write_only = call->object->write_only;
	*word_at(call->model, file, "NVC361_NOTIFY_CHANNEL_PENDING") = SILENT;
	show_time(call->model, file, call->now_ns);
	LIST_INSERT_HEAD(&call->model->doorbells, file, usermode.among_doorbells);
	return DRV_OK;
}

const struct drv_kind drv_usermode_kind = {
	.name = "UserModeApi",
	.in_class_list = true,
	.construct = construct,
	.mappable_bytes = mappable_bytes,
	.map = map,
	.maps_through_gpu_node = true,
};

/*
 * The driver flushes between such a GPPut and such a ring (kern_bus_gh100.c). A flush is a read,
 * which we cannot see, so these rings are only counted.
 */
static bool may_overtake_put(const struct drv_file *file, const struct drv_channel *channel)
{
	return file->gpu->chip.architecture >= SIM_HOPPER && !file->usermode.write_only &&
	       channel->userd->place == DRV_VIDEO;
}

/* This token may have overwritten others, so the process's other channels are looked at too. */
static void ring(struct drv_model *model, const struct drv_file *file, uint32_t token)
{
	const struct drv_ranges *channels = &drv_gpu_of(model, file->gpu)->channels;
	struct drv_channel *named = (struct drv_channel *)drv_ranges_find(
		channels, abi_bits_get(model->abi, "NV_CTRL_VF_DOORBELL_VECTOR", token));
	if (!named || !named->has_runlist || drv_channel_token(named) != token)
		return;
	model->unordered_doorbell_count += may_overtake_put(file, named);
	for (struct drv_range *id = drv_ranges_from(channels, 0); id;
	     id = drv_ranges_next(channels, id)) {
		struct drv_channel *channel = (struct drv_channel *)id;
		if (channel == named ||
		    channel->object->client->root.process == file->usermode.process)
			drv_channel_wake(channel);
	}
}

bool drv_doorbells_listen(struct drv_model *model, uint64_t now_ns)
{
	bool any = false;
	const struct drv_file *file;
	LIST_FOREACH(file, &model->doorbells, usermode.among_doorbells) {
		_Atomic uint32_t *bell = word_at(model, file, "NVC361_NOTIFY_CHANNEL_PENDING");
		if (file->gpu->state.hung || file->gpu->state.lost)
			continue;
		show_time(model, file, now_ns);
		if (*bell == SILENT)
			continue;
		ring(model, file, atomic_exchange(bell, SILENT));
		model->doorbell_count++;
		any = true;
	}
	return any;
}

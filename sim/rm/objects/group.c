// SPDX-License-Identifier: MIT
/* Channel groups and context shares (kernel_channel_group_api.c, kernel_ctxshare.c). */
#include <stdlib.h>

#include "sim/machine/processes.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/engines.h"
#include "sim/rm/objects/group.h"
#include "sim/rm/objects/space.h"

/* An engine's runlist is its place in the GPU's list. Copy engines that serve GR are on GR's. */
bool drv_engine_of_type(const struct drv_call *call, uint64_t type, struct drv_engine *engine)
{
	struct sim_engine engines[SIM_MAX_ENGINES];
	for (size_t i = 0, count = sim_gpu_engines(call->gpu, engines); i < count; i++) {
		if (!drv_engine_has_type(call->abi, &engines[i], type))
			continue;
		*engine = (struct drv_engine){ (uint32_t)type, engines[i].kind, engines[i].instance,
					       engines[i].graphics_copy ? 0 : (unsigned)i };
		return true;
	}
	return false;
}

static drv_status take_space(struct drv_call *call, struct drv_group *group)
{
	struct drv_space *space = NULL;
	drv_status status = drv_named_space(call, true, &space);
	/* A device with no default space leaves the choice to context shares. */
	if (status && !abi_get(call->params, "hVASpace") &&
	    drv_device_of(call->object)->device.space_mode ==
		    abi_const(call->abi, "NV_DEVICE_ALLOCATION_VAMODE_MULTIPLE_VASPACES"))
		return DRV_OK;
	if (!status)
		group->space = drv_space_hold(space);
	return status;
}

drv_status drv_group_start(struct drv_call *call, struct drv_group *group)
{
	group->gpu = call->gpu;
	group->notifier = (uint32_t)abi_get(call->params, "hObjectError");
	group->timeslice_us = DRV_DEFAULT_TIMESLICE_US;
	/* On Turing the first engine object decides instead. */
	uint64_t type = abi_get(call->params, "engineType");
	if (call->gpu->chip.architecture >= SIM_AMPERE &&
	    !drv_engine_of_type(call, type, &group->engine))
		return DRV_INVALID_ARGUMENT;
	if (sim_mig_in_use(call->gpu))
		return DRV_NOT_FOUND;
	drv_status status = take_space(call, group);
	if (status)
		return status;
	struct drv_placement where = { sim_process_count(call->gpu), DRV_MAX_CHANNELS, 1, 1 };
	if (!drv_ranges_place(&drv_gpu_of(call->model, call->gpu)->groups, &group->id, where))
		return "NV_ERR_NO_FREE_FIFOS";
	return DRV_OK;
}

void drv_group_end(struct drv_model *model, struct drv_group *group)
{
	if (group->id.size)
		drv_ranges_remove(&drv_gpu_of(model, group->gpu)->groups, &group->id);
	drv_space_release(group->space);
}

static drv_status construct_group(struct drv_call *call)
{
	struct drv_group *group = drv_object_state(call, sizeof(*group));
	return group ? drv_group_start(call, group) : DRV_NO_MEMORY;
}

static void destruct_group(struct drv_model *model, struct drv_object *object)
{
	if (object->group)
		drv_group_end(model, object->group);
	free(object->group);
}

static bool asks_for(const struct drv_call *call, const char *kind)
{
	uint64_t value = 0;
	return drv_find_const(call->abi, "NV_CTXSHARE_ALLOCATION_FLAGS_SUBCONTEXT_", kind,
			      &value) &&
	       value == abi_get(call->params, "flags");
}

/* The synchronous one is 0, and asynchronous ones count down from the top. */
static drv_status choose_subcontext(const struct drv_call *call, uint64_t taken, uint64_t *id)
{
	uint64_t first = DRV_MAX_SUBCONTEXTS;
	if (asks_for(call, "SYNC"))
		first = 0;
	else if (asks_for(call, "SPECIFIED"))
		first = abi_get(call->params, "subctxId");
	else if (asks_for(call, "ASYNC"))
		first = ~taken ? 63 - (uint64_t)__builtin_clzll(~taken) : first;
	else
		return asks_for(call, "ASYNC_PREFER_LOWER") ? DRV_NOT_SUPPORTED
							    : DRV_INVALID_ARGUMENT;
	*id = first;
	return first < DRV_MAX_SUBCONTEXTS && !(taken & BIT(first)) ? DRV_OK : DRV_NO_MEMORY;
}

static drv_status construct_share(struct drv_call *call)
{
	struct drv_group *group = call->object->parent->group;
	struct drv_space *space = group->space;
	uint64_t id = 0;
	drv_status status = group->without_shares ? DRV_OK : drv_named_space(call, true, &space);
	if (status)
		return status;
	if (!space->has_directory)
		return DRV_INVALID_STATE;
	status = choose_subcontext(call, group->subcontexts, &id);
	if (status)
		return status;
	struct drv_share *share = drv_object_state(call, sizeof(*share));
	if (!share)
		return DRV_NO_MEMORY;
	*share = (struct drv_share){ drv_space_hold(space), BIT(id) };
	group->subcontexts |= share->subcontext;
	abi_set(call->params, "subctxId", id);
	return DRV_OK;
}

static void destruct_share(struct drv_model *model, struct drv_object *object)
{
	(void)model;
	if (!object->share)
		return;
	object->parent->group->subcontexts &= ~object->share->subcontext;
	drv_space_release(object->share->space);
	free(object->share);
}

const struct drv_kind drv_group_kind = { .name = "KernelChannelGroupApi",
					 .construct = construct_group,
					 .destruct = destruct_group };
const struct drv_kind drv_share_kind = { .name = "KernelCtxShareApi",
					 .construct = construct_share,
					 .destruct = destruct_share };

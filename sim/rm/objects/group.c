// SPDX-License-Identifier: MIT
/* Channel groups and context shares (kernel_channel_group_api.c, kernel_ctxshare.c). */
#include <stdlib.h>

#include "sim/rm/objects/channel.h"

/* An engine's runlist is its place in the GPU's list. Copy engines that serve GR are on GR's. */
bool rm_engine_of_type(const struct rm_call *call, uint64_t type, struct rm_engine *engine)
{
	struct sim_engine engines[SIM_MAX_ENGINES];
	for (size_t i = 0, count = sim_gpu_engines(call->gpu, engines); i < count; i++) {
		if (!rm_engine_has_type(call->abi, &engines[i], type))
			continue;
		*engine = (struct rm_engine){ (uint32_t)type, engines[i].kind, engines[i].instance,
					      engines[i].graphics_copy ? 0 : (unsigned)i };
		return true;
	}
	return false;
}

static rm_status take_space(struct rm_call *call, struct rm_group *group)
{
	struct rm_space *space = NULL;
	rm_status status = rm_named_space(call, true, &space);
	/* A device with no default space leaves the choice to context shares. */
	if (status && !abi_get(call->params, "hVASpace") &&
	    rm_device_of(call->object)->device.space_mode ==
		    abi_const(call->abi, "NV_DEVICE_ALLOCATION_VAMODE_MULTIPLE_VASPACES"))
		return RM_OK;
	if (!status)
		group->space = rm_space_hold(space);
	return status;
}

rm_status rm_group_start(struct rm_call *call, struct rm_group *group)
{
	group->gpu = call->gpu;
	group->notifier = (uint32_t)abi_get(call->params, "hObjectError");
	group->timeslice_us = RM_DEFAULT_TIMESLICE_US;
	/* On Turing the first engine object decides instead. */
	uint64_t type = abi_get(call->params, "engineType");
	if (call->gpu->chip.architecture >= SIM_AMPERE &&
	    !rm_engine_of_type(call, type, &group->engine))
		return RM_INVALID_ARGUMENT;
	if (sim_mig_in_use(call->gpu))
		return RM_NOT_FOUND;
	rm_status status = take_space(call, group);
	if (status)
		return status;
	struct rm_placement where = { sim_process_count(call->gpu), RM_MAX_CHANNELS, 1, 1 };
	if (!rm_ranges_place(&rm_gpu_of(call->model, call->gpu)->groups, &group->id, where))
		return "NV_ERR_NO_FREE_FIFOS";
	return RM_OK;
}

void rm_group_end(struct rm_model *model, struct rm_group *group)
{
	if (group->id.size)
		rm_ranges_remove(&rm_gpu_of(model, group->gpu)->groups, &group->id);
	rm_space_release(group->space);
}

static rm_status construct_group(struct rm_call *call)
{
	struct rm_group *group = rm_object_state(call, sizeof(*group));
	return group ? rm_group_start(call, group) : RM_NO_MEMORY;
}

static void destruct_group(struct rm_model *model, struct rm_object *object)
{
	if (object->group)
		rm_group_end(model, object->group);
	free(object->group);
}

static bool asks_for(const struct rm_call *call, const char *kind)
{
	uint64_t value = 0;
	return rm_find_const(call->abi, "NV_CTXSHARE_ALLOCATION_FLAGS_SUBCONTEXT_", kind, &value) &&
	       value == abi_get(call->params, "flags");
}

/* The synchronous one is 0, and asynchronous ones count down from the top. */
static rm_status choose_subcontext(const struct rm_call *call, uint64_t taken, uint64_t *id)
{
	uint64_t first = RM_MAX_SUBCONTEXTS;
	if (asks_for(call, "SYNC"))
		first = 0;
	else if (asks_for(call, "SPECIFIED"))
		first = abi_get(call->params, "subctxId");
	else if (asks_for(call, "ASYNC"))
		first = ~taken ? 63 - (uint64_t)__builtin_clzll(~taken) : first;
	else
		return asks_for(call, "ASYNC_PREFER_LOWER") ? RM_NOT_SUPPORTED
							    : RM_INVALID_ARGUMENT;
	*id = first;
	return first < RM_MAX_SUBCONTEXTS && !(taken & BIT(first)) ? RM_OK : RM_NO_MEMORY;
}

static rm_status construct_share(struct rm_call *call)
{
	struct rm_group *group = call->object->parent->group;
	struct rm_space *space = group->space;
	uint64_t id = 0;
	rm_status status = group->without_shares ? RM_OK : rm_named_space(call, true, &space);
	if (status)
		return status;
	if (!space->has_directory)
		return RM_INVALID_STATE;
	status = choose_subcontext(call, group->subcontexts, &id);
	if (status)
		return status;
	struct rm_share *share = rm_object_state(call, sizeof(*share));
	if (!share)
		return RM_NO_MEMORY;
	*share = (struct rm_share){ rm_space_hold(space), BIT(id) };
	group->subcontexts |= share->subcontext;
	abi_set(call->params, "subctxId", id);
	return RM_OK;
}

static void destruct_share(struct rm_model *model, struct rm_object *object)
{
	(void)model;
	if (!object->share)
		return;
	object->parent->group->subcontexts &= ~object->share->subcontext;
	rm_space_release(object->share->space);
	free(object->share);
}

const struct rm_kind rm_group_kind = { .name = "KernelChannelGroupApi",
				       .construct = construct_group,
				       .destruct = destruct_group };
const struct rm_kind rm_share_kind = { .name = "KernelCtxShareApi",
				       .construct = construct_share,
				       .destruct = destruct_share };

// SPDX-License-Identifier: MIT
/* The objects that give a channel its engines (channel_descendant.c). */
#include "sim/rm/objects/channel.h"

#define INVALID_CLASS "NV_ERR_INVALID_CLASS"

static bool copy_engine_at(const struct rm_call *call, uint64_t instance, struct rm_engine *engine)
{
	char name[48];
	uint64_t type = 0;
	text_format(name, sizeof(name), "NV2080_ENGINE_TYPE_COPY%ju", (uintmax_t)instance);
	return abi_find_const(call->abi, name, &type) && rm_engine_of_type(call, type, engine);
}

/*
 * Blackwell takes the channel's engine. Before it the parameters decide, and version 0 reads the
 * type as an index (kernel_ce_context.c). With none, the first copy engine is meant.
 */
static bool choose_copy_engine(const struct rm_call *call, const struct rm_group *group,
			       struct rm_engine *engine)
{
	if (call->gpu->chip.architecture >= SIM_BLACKWELL) {
		*engine = group->engine;
		return engine->kind != SIM_ENGINE_GR || copy_engine_at(call, 0, engine);
	}
	if (!call->params.bytes)
		return copy_engine_at(call, 0, engine);
	uint64_t version = abi_get(call->params, "version"),
		 type = abi_get(call->params, "engineType");
	if (version == abi_const(call->abi, "NVB0B5_ALLOCATION_PARAMETERS_VERSION_0"))
		return copy_engine_at(call, type, engine);
	return version == abi_const(call->abi, "NVB0B5_ALLOCATION_PARAMETERS_VERSION_1") &&
	       rm_engine_of_type(call, type, engine);
}

static rm_status construct_copy(struct rm_call *call)
{
	struct rm_channel *channel = call->object->parent->channel;
	struct rm_engine engine;
	if (!choose_copy_engine(call, channel->group, &engine) || engine.kind != SIM_ENGINE_COPY)
		return INVALID_CLASS;
	rm_status status = rm_channel_bind(channel, engine);
	if (status)
		return status;
	channel->copy_engine = engine;
	call->object->engine_count = &channel->copy_objects;
	channel->copy_objects++;
	return RM_OK;
}

static rm_status construct_graphics(struct rm_call *call)
{
	struct rm_channel *channel = call->object->parent->channel;
	struct rm_engine engine;
	if (!rm_engine_of_type(call, abi_const(call->abi, "NV2080_ENGINE_TYPE_GR0"), &engine) ||
	    (call->gpu->chip.architecture >= SIM_BLACKWELL &&
	     channel->group->engine.kind != SIM_ENGINE_GR))
		return INVALID_CLASS;
	rm_status status = rm_channel_bind(channel, engine);
	if (status)
		return status;
	call->object->engine_count = &channel->graphics_objects;
	channel->graphics_objects++;
	return RM_OK;
}

static void destruct(struct rm_model *model, struct rm_object *object)
{
	(void)model;
	if (object->engine_count)
		--*object->engine_count;
}

/* A session needs a graphics object (kernel_sm_debugger_session.c). It has no controls here. */
static rm_status construct_debugger(struct rm_call *call)
{
	uint64_t client = abi_get(call->params, "hAppClient");
	if (abi_get(call->params, "hDebuggerClient_Obsolete"))
		return RM_INVALID_ARGUMENT;
	if (client && client != call->object->client->handle)
		return RM_NO_PERMISSION;
	const struct rm_object *target = rm_object_find(
		call->object->client, (uint32_t)abi_get(call->params, "hClass3dObject"));
	if (!target)
		return "NV_ERR_INVALID_OBJECT_PARENT";
	return target->kind == &rm_graphics_kind ? RM_OK : "NV_ERR_INVALID_OBJECT";
}

const struct rm_kind rm_copy_kind = {
	.name = "KernelCeContext",
	.in_class_list = true,
	.construct = construct_copy,
	.destruct = destruct,
};

const struct rm_kind rm_graphics_kind = {
	.name = "KernelGraphicsObject",
	.in_class_list = true,
	.construct = construct_graphics,
	.destruct = destruct,
};

const struct rm_kind rm_debugger_kind = { .name = "KernelSMDebuggerSession",
					  .construct = construct_debugger };

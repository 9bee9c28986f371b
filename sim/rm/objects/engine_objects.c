// SPDX-License-Identifier: MIT
/* The objects that give a channel its engines (channel_descendant.c). */
#include "sim/rm/objects/engine_objects.h"
#include "lib/base/text.h"
#include "sim/rm/objects/channel.h"

#define INVALID_CLASS "NV_ERR_INVALID_CLASS"

static bool copy_engine_at(const struct drv_call *call, uint64_t instance,
			   struct drv_engine *engine)
{
	char name[48];
	uint64_t type = 0;
	text_format(name, sizeof(name), "NV2080_ENGINE_TYPE_COPY%ju", (uintmax_t)instance);
	return abi_find_const(call->abi, name, &type) && drv_engine_of_type(call, type, engine);
}

/*
 * Blackwell takes the channel's engine. Before it the parameters decide, and version 0 reads the
 * type as an index (kernel_ce_context.c). With none, the first copy engine is meant.
 */
static bool choose_copy_engine(const struct drv_call *call, const struct drv_group *group,
			       struct drv_engine *engine)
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
	       drv_engine_of_type(call, type, engine);
}

static drv_status construct_copy(struct drv_call *call)
{
	struct drv_channel *channel = call->object->parent->channel;
	struct drv_engine engine;
	if (!choose_copy_engine(call, channel->group, &engine) || engine.kind != SIM_ENGINE_COPY)
		return INVALID_CLASS;
	drv_status status = drv_channel_bind(channel, engine);
	if (status)
		return status;
	channel->copy_engine = engine;
	call->object->engine_count = &channel->copy_objects;
	channel->copy_objects++;
	return DRV_OK;
}

static drv_status construct_graphics(struct drv_call *call)
{
	struct drv_channel *channel = call->object->parent->channel;
	struct drv_engine engine;
	if (!drv_engine_of_type(call, abi_const(call->abi, "NV2080_ENGINE_TYPE_GR0"), &engine) ||
	    (call->gpu->chip.architecture >= SIM_BLACKWELL &&
	     channel->group->engine.kind != SIM_ENGINE_GR))
		return INVALID_CLASS;
	drv_status status = drv_channel_bind(channel, engine);
	if (status)
		return status;
	call->object->engine_count = &channel->graphics_objects;
	channel->graphics_objects++;
	return DRV_OK;
}

static void destruct(struct drv_model *model, struct drv_object *object)
{
	(void)model;
	if (object->engine_count)
		--*object->engine_count;
}

/* A session needs a graphics object (kernel_sm_debugger_session.c). It has no controls here. */
static drv_status construct_debugger(struct drv_call *call)
{
	uint64_t client = abi_get(call->params, "hAppClient");
	if (abi_get(call->params, "hDebuggerClient_Obsolete"))
		return DRV_INVALID_ARGUMENT;
	if (client && client != call->object->client->handle)
		return DRV_NO_PERMISSION;
	const struct drv_object *target = drv_object_find(
		call->object->client, (uint32_t)abi_get(call->params, "hClass3dObject"));
	if (!target)
		return "NV_ERR_INVALID_OBJECT_PARENT";
	return target->kind == &drv_graphics_kind ? DRV_OK : "NV_ERR_INVALID_OBJECT";
}

const struct drv_kind drv_copy_kind = {
	.name = "KernelCeContext",
	.in_class_list = true,
	.construct = construct_copy,
	.destruct = destruct,
};

const struct drv_kind drv_graphics_kind = {
	.name = "KernelGraphicsObject",
	.in_class_list = true,
	.construct = construct_graphics,
	.destruct = destruct,
};

const struct drv_kind drv_debugger_kind = { .name = "KernelSMDebuggerSession",
					    .construct = construct_debugger };

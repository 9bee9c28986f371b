// SPDX-License-Identifier: MIT
/* Finding objects in the tree of a client (rs_server.c, rs_client.c). */
#include <stdlib.h>

#include "lib/base/text.h"
#include "sim/rm/core/injection.h"

struct drv_object *drv_client_find(const struct drv_model *model, uint32_t handle)
{
	return (struct drv_object *)drv_ranges_find(&model->client_handles, handle);
}

drv_status drv_client_of_call(const struct drv_call *call, uint32_t handle,
			      struct drv_object **client)
{
	*client = drv_client_find(call->model, handle);
	if (!*client)
		return "NV_ERR_INVALID_OBJECT_HANDLE";
	/* (client.c) */
	return (*client)->root.file == drv_owning_file(call) ? DRV_OK : "NV_ERR_INVALID_CLIENT";
}

struct drv_object *drv_object_next(const struct drv_object *object)
{
	if (object->children)
		return object->children;
	while (object && !object->sibling)
		object = object->parent;
	return object ? object->sibling : NULL;
}

struct drv_object *drv_object_find(struct drv_object *client, uint32_t handle)
{
	if (handle == client->handle)
		return client;
	return (struct drv_object *)drv_ranges_find(&client->root.handles, handle);
}

struct drv_object *drv_named_object(const struct drv_call *call, const char *member,
				    const struct drv_kind *kind)
{
	struct drv_object *object =
		drv_object_find(call->object->client, (uint32_t)abi_get(call->params, member));
	return object && object->kind == kind ? object : NULL;
}

drv_status drv_wrong_handle(const struct drv_call *call, const char *member)
{
	return drv_object_find(call->object->client, (uint32_t)abi_get(call->params, member))
		       ? "NV_ERR_INVALID_OBJECT_HANDLE"
		       : DRV_NOT_FOUND;
}

struct drv_object *drv_device_of(struct drv_object *object)
{
	while (object->parent != object->client)
		object = object->parent;
	return object;
}

struct drv_object *drv_child_of_kind(const struct drv_object *parent, const struct drv_kind *kind)
{
	struct drv_object *child = parent->children;
	while (child && child->kind != kind)
		child = child->sibling;
	return child;
}

bool drv_kind_is_among(const struct drv_kind *kind, const char *names)
{
	return text_lists_word(names, kind->name) ||
	       (kind->alias && text_lists_word(names, kind->alias));
}

bool drv_object_is_among(const struct drv_object *object, const char *names)
{
	return drv_kind_is_among(object->kind, names);
}

drv_status drv_enter_gpu(struct drv_call *call, struct sim_gpu *gpu)
{
	call->gpu = gpu;
	if (gpu && call->object)
		gpu->state.last_caller = call->object->client->root.process;
	if (gpu && gpu->state.hung)
		return drv_blocked;
	/* (control.c) */
	return gpu && gpu->state.lost ? "NV_ERR_GPU_IS_LOST" : drv_injected_error(call, gpu);
}

void *drv_object_state(struct drv_call *call, size_t size)
{
	call->object->state = calloc(1, size);
	return call->object->state;
}

void drv_depend_on(struct drv_call *call, struct drv_object *needed)
{
	struct drv_dependency *dependency =
		&call->object->needs[!!call->object->needs[0].dependant];
	dependency->dependant = call->object;
	LIST_INSERT_HEAD(&needed->dependants, dependency, among_dependants);
}

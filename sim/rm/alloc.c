// SPDX-License-Identifier: MIT
/* Allocating and freeing objects (alloc_free.c, rs_server.c, rs_client.c). */
#include <stdlib.h>
#include <string.h>

#include "sim/rm/alloc.h"
#include "sim/rm/controls/channels.h"
#include "sim/rm/core/injection.h"
#include "sim/rm/core/locks.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/channel.h"
#include "sim/rm/objects/confidential.h"
#include "sim/rm/objects/device.h"
#include "sim/rm/objects/engine_objects.h"
#include "sim/rm/objects/engines.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/objects/mapping.h"
#include "sim/rm/objects/memory.h"
#include "sim/rm/objects/mig.h"
#include "sim/rm/objects/space.h"
#include "sim/rm/page/page.h"
#include "sim/rm/work/doorbell.h"

static struct drv_ranges *handles_of(struct drv_model *model, const struct drv_object *object)
{
	return object->parent ? &object->client->root.handles : &model->client_handles;
}

static void add_to_tree(struct drv_model *model, struct drv_object *object)
{
	object->link = object->parent ? &object->parent->children : &model->clients;
	object->sibling = *object->link;
	if (object->sibling)
		object->sibling->link = &object->sibling;
	*object->link = object;
	object->key = (struct drv_range){ .start = object->handle, .size = 1 };
	drv_ranges_insert(handles_of(model, object), &object->key);
	model->object_count++;
}

static void discard(struct drv_model *model, struct drv_object *object)
{
	drv_unmap_all(model, object);
	if (object->kind && object->kind->destruct)
		object->kind->destruct(model, object);
	for (size_t i = 0; i < COUNT(object->needs); i++)
		if (object->needs[i].dependant)
			LIST_REMOVE(&object->needs[i], among_dependants);
	free(object);
}

/* Devices and subdevices send their own messages (device.c, subdevice.c). */
static bool is_kept_by_firmware(const struct drv_object *object)
{
	return object->class->gsp || object->kind == &drv_device_kind ||
	       object->kind == &drv_subdevice_kind;
}

static void destroy_leaf(struct drv_model *model, struct drv_object *leaf)
{
	*leaf->link = leaf->sibling;
	if (leaf->sibling)
		leaf->sibling->link = leaf->link;
	drv_ranges_remove(handles_of(model, leaf), &leaf->key);
	model->object_count--;
	if (is_kept_by_firmware(leaf))
		drv_firmware_object_freed(model, leaf);
	discard(model, leaf);
}

void drv_object_destroy(struct drv_model *model, struct drv_object *object)
{
	for (bool done = false; !done;) {
		struct drv_object *leaf = object;
		while (leaf->children || !LIST_EMPTY(&leaf->dependants))
			leaf = leaf->children ? leaf->children
					      : LIST_FIRST(&leaf->dependants)->dependant;
		done = leaf == object;
		destroy_leaf(model, leaf);
	}
}

/* NULL for a class that is not modelled. */
static const struct drv_kind *kind_of(const struct abi *abi, const struct abi_class *class)
{
	static const struct drv_kind *const kinds[] = {
		&drv_client_kind,
		&drv_device_kind,
		&drv_subdevice_kind,
		&drv_page_kind,
		&drv_mig_monitor_kind,
		&drv_mig_config_kind,
		&drv_mig_subscription_kind,
		&drv_video_kind,
		&drv_system_kind,
		&drv_caller_memory_kind,
		&drv_confidential_kind,
		&drv_space_kind,
		&drv_reservation_kind,
		&drv_address_range_kind,
		&drv_group_kind,
		&drv_share_kind,
		&drv_channel_kind,
		&drv_copy_kind,
		&drv_graphics_kind,
		&drv_debugger_kind,
		&drv_usermode_kind,
		&drv_diagnostics_kind,
		&drv_event_kind,
	};
	for (size_t i = 0; i < COUNT(kinds); i++)
		if (drv_kind_is_among(kinds[i], abi_text(abi, class->impl)))
			return kinds[i];
	return NULL;
}

static drv_status place_client(struct drv_call *call, struct drv_object *client)
{
	struct drv_model *model = call->model;
	client->class = abi_class(call->abi, "NV01_ROOT_CLIENT");
	client->client = client;
	abi_set(call->escape, "hClass", client->class->id);
	if (client->handle && drv_client_find(model, client->handle))
		return "NV_ERR_INSERT_DUPLICATE_NAME";
	while (!client->handle || drv_client_find(model, client->handle))
		client->handle = (uint32_t)abi_const(call->abi, "RS_CLIENT_HANDLE_BASE") +
				 model->clients_made++;
	return DRV_OK;
}

static drv_status choose_handle(const struct abi *abi, struct drv_object *object)
{
	struct drv_object *client = object->client;
	uint32_t range = (uint32_t)abi_const(abi, "RS_UNIQUE_HANDLE_RANGE");
	uint32_t firmware_base = (uint32_t)abi_const(abi, "RS_FW_UNIQUE_HANDLE_BASE");
	if (object->handle == client->handle || object->handle - firmware_base < range)
		return "NV_ERR_INVALID_OBJECT_HANDLE";
	if (object->handle && drv_object_find(client, object->handle))
		return "NV_ERR_INSERT_DUPLICATE_NAME";
	while (!object->handle || drv_object_find(client, object->handle))
		object->handle = (uint32_t)abi_const(abi, "RS_UNIQUE_HANDLE_BASE") +
				 client->root.handles_made++;
	return DRV_OK;
}

static drv_status place_object(struct drv_call *call, struct abi_view request,
			       struct drv_object *object)
{
	const struct abi_class *class = object->class;
	drv_status status =
		drv_client_of_call(call, (uint32_t)abi_get(request, "hRoot"), &object->client);
	if (status)
		return status;
	if (class->priv > (call->caller->admin ? ABI_PRIV_ADMIN : ABI_PRIV_USER))
		return DRV_NO_PERMISSION;
	object->parent =
		drv_object_find(object->client, (uint32_t)abi_get(request, "hObjectParent"));
	if (!object->parent)
		return "NV_ERR_OBJECT_NOT_FOUND";
	object->gpu = object->parent->gpu;
	status = drv_enter_gpu(call, object->gpu);
	if (status)
		return status;

	const char *parents = abi_text(call->abi, class->parents);
	if (!class->multi && drv_child_of_kind(object->parent, object->kind))
		return "NV_ERR_STATE_IN_USE";
	if (strcmp(parents, "any") != 0 && !drv_object_is_among(object->parent, parents))
		return "NV_ERR_INVALID_OBJECT_PARENT";
	if (object->kind && object->kind->in_class_list && !drv_gpu_has_class(call, class))
		return "NV_ERR_INVALID_CLASS";
	return choose_handle(call->abi, object);
}

static drv_status construct(struct drv_call *call, struct abi_view request,
			    struct drv_object *object)
{
	bool is_client = object->kind == &drv_client_kind;
	drv_status status =
		is_client ? place_client(call, object) : place_object(call, request, object);
	if (status)
		return status;
	if (!object->kind)
		return DRV_NOT_SUPPORTED;
	call->object = object;
	return object->kind->construct ? object->kind->construct(call) : DRV_OK;
}

/* The GPU of the object that an allocation goes below, if there is one. */
static const struct sim_gpu *parent_gpu(const struct drv_call *call, struct abi_view request)
{
	struct drv_object *client =
		drv_client_find(call->model, (uint32_t)abi_get(request, "hRoot"));
	const struct drv_object *parent =
		client ? drv_object_find(client, (uint32_t)abi_get(request, "hObjectParent"))
		       : NULL;
	return parent ? parent->gpu : NULL;
}

static drv_status create_object(struct drv_call *call, struct abi_view request,
				const struct abi_class *class)
{
	if (drv_take_locks(call, ABI_API_LOCK_WRITE, class->alloc_locks, parent_gpu(call, request)))
		return drv_blocked;
	struct drv_object *object = calloc(1, sizeof(*object));
	if (!object)
		return DRV_NO_MEMORY;
	object->class = class;
	object->kind = kind_of(call->abi, class);
	object->handle = (uint32_t)abi_get(request, "hObjectNew");
	drv_status status = construct(call, request, object);
	if (status) {
		call->object = NULL;
		discard(call->model, object);
		return status;
	}
	add_to_tree(call->model, object);
	if (is_kept_by_firmware(object))
		drv_firmware_object_made(call->model, object);
	abi_set(request, "hObjectNew", object->handle);
	return DRV_OK;
}

/* The size that the caller states is ignored: the class's own is copied in and back out. */
drv_status drv_alloc(struct drv_call *call)
{
	const struct abi_class *class =
		abi_class_by_id(call->abi, (uint32_t)abi_get(call->escape, "hClass"));
	uint64_t address = abi_get(call->escape, "pAllocParms");
	if (!class)
		return "NV_ERR_INVALID_CLASS";
	if (!address && class->params_required)
		return DRV_INVALID_ARGUMENT;
	if (!address || !class->size)
		return create_object(call, call->escape, class);

	void *params = malloc(class->size);
	if (!params)
		return DRV_NO_MEMORY;
	call->params = abi_view(call->abi, abi_struct_at(call->abi, class->params), params);
	drv_status status = drv_copy_in(call, address, params, class->size);
	if (!status)
		status = create_object(call, call->escape, class);
	if (!status) {
		status = drv_copy_out(call, address, params, class->size);
		if (status)
			drv_object_destroy(call->model, call->object);
	}
	call->params.bytes = NULL;
	free(params);
	return status;
}

drv_status drv_alloc_memory(struct drv_call *call)
{
	struct abi_view request = abi_at(call->escape, "params", 0);
	const struct abi_class *class = abi_class(call->abi, "NV01_MEMORY_SYSTEM_OS_DESCRIPTOR");
	if (abi_get(request, "hClass") != class->id)
		return DRV_NOT_SUPPORTED;
	return create_object(call, request, class);
}

static bool reaches_hung_gpu(const struct drv_object *object)
{
	if (object->gpu)
		return object->gpu->state.hung;
	for (const struct drv_object *child = object->children; child; child = child->sibling)
		if (child->gpu && child->gpu->state.hung)
			return true;
	return false;
}

/* Freeing a handle that the client does not have succeeds (rs_server.c). */
drv_status drv_free(struct drv_call *call)
{
	struct drv_object *client = NULL;
	drv_status status =
		drv_client_of_call(call, (uint32_t)abi_get(call->escape, "hRoot"), &client);
	if (status)
		return status;
	struct drv_object *object =
		drv_object_find(client, (uint32_t)abi_get(call->escape, "hObjectOld"));
	const struct sim_gpu *gpu = object ? object->gpu : NULL;
	enum abi_gpu_locks locks = object ? object->class->free_locks : ABI_GPU_LOCKS_NONE;
	if (drv_take_locks(call, ABI_API_LOCK_WRITE, locks, gpu) ||
	    (object && reaches_hung_gpu(object)))
		return drv_blocked;
	status = drv_injected_error(call, gpu);
	if (object && !status)
		drv_object_destroy(call->model, object);
	return status;
}

// SPDX-License-Identifier: MIT
/* The tree of objects: allocation and freeing (alloc_free.c, rs_server.c, rs_client.c). */
#include <stdlib.h>
#include <string.h>

#include "sim/rm/objects/channel.h"
#include "sim/rm/objects/events.h"

struct rm_object *rm_client_find(const struct rm_model *model, uint32_t handle)
{
	return (struct rm_object *)rm_ranges_find(&model->client_handles, handle);
}

rm_status rm_client_of_call(const struct rm_call *call, uint32_t handle, struct rm_object **client)
{
	*client = rm_client_find(call->model, handle);
	if (!*client)
		return "NV_ERR_INVALID_OBJECT_HANDLE";
	/* (client.c) */
	return (*client)->root.file == rm_owning_file(call) ? RM_OK : "NV_ERR_INVALID_CLIENT";
}

struct rm_object *rm_object_next(const struct rm_object *object)
{
	if (object->children)
		return object->children;
	while (object && !object->sibling)
		object = object->parent;
	return object ? object->sibling : NULL;
}

struct rm_object *rm_object_find(struct rm_object *client, uint32_t handle)
{
	if (handle == client->handle)
		return client;
	return (struct rm_object *)rm_ranges_find(&client->root.handles, handle);
}

struct rm_object *rm_named_object(const struct rm_call *call, const char *member,
				  const struct rm_kind *kind)
{
	struct rm_object *object =
		rm_object_find(call->object->client, (uint32_t)abi_get(call->params, member));
	return object && object->kind == kind ? object : NULL;
}

rm_status rm_wrong_handle(const struct rm_call *call, const char *member)
{
	return rm_object_find(call->object->client, (uint32_t)abi_get(call->params, member))
		       ? "NV_ERR_INVALID_OBJECT_HANDLE"
		       : RM_NOT_FOUND;
}

struct rm_object *rm_device_of(struct rm_object *object)
{
	while (object->kind != &rm_device_kind)
		object = object->parent;
	return object;
}

struct rm_object *rm_child_of_kind(const struct rm_object *parent, const struct rm_kind *kind)
{
	struct rm_object *child = parent->children;
	while (child && child->kind != kind)
		child = child->sibling;
	return child;
}

static bool kind_is_among(const struct rm_kind *kind, const char *names)
{
	return text_lists_word(names, kind->name) ||
	       (kind->alias && text_lists_word(names, kind->alias));
}

bool rm_object_is_among(const struct rm_object *object, const char *names)
{
	return kind_is_among(object->kind, names);
}

rm_status rm_enter_gpu(struct rm_call *call, struct sim_gpu *gpu)
{
	call->gpu = gpu;
	if (gpu && call->object)
		gpu->state.last_caller = call->object->client->root.process;
	if (gpu && gpu->state.hung)
		return rm_blocked;
	/* (control.c) */
	return gpu && gpu->state.lost ? "NV_ERR_GPU_IS_LOST" : rm_injected_error(call, gpu);
}

void *rm_object_state(struct rm_call *call, size_t size)
{
	call->object->state = calloc(1, size);
	return call->object->state;
}

void rm_depend_on(struct rm_call *call, struct rm_object *needed)
{
	struct rm_dependency *dependency = &call->object->needs[!!call->object->needs[0].dependant];
	dependency->dependant = call->object;
	LIST_INSERT_HEAD(&needed->dependants, dependency, among_dependants);
}

static struct rm_ranges *handles_of(struct rm_model *model, const struct rm_object *object)
{
	return object->parent ? &object->client->root.handles : &model->client_handles;
}

static void add_to_tree(struct rm_model *model, struct rm_object *object)
{
	object->link = object->parent ? &object->parent->children : &model->clients;
	object->sibling = *object->link;
	if (object->sibling)
		object->sibling->link = &object->sibling;
	*object->link = object;
	object->key = (struct rm_range){ .start = object->handle, .size = 1 };
	rm_ranges_insert(handles_of(model, object), &object->key);
	model->object_count++;
}

static void discard(struct rm_model *model, struct rm_object *object)
{
	rm_unmap_all(model, object);
	if (object->kind && object->kind->destruct)
		object->kind->destruct(model, object);
	for (size_t i = 0; i < COUNT(object->needs); i++)
		if (object->needs[i].dependant)
			LIST_REMOVE(&object->needs[i], among_dependants);
	free(object);
}

static void destroy_leaf(struct rm_model *model, struct rm_object *leaf)
{
	*leaf->link = leaf->sibling;
	if (leaf->sibling)
		leaf->sibling->link = leaf->link;
	rm_ranges_remove(handles_of(model, leaf), &leaf->key);
	model->object_count--;
	rm_firmware_object_freed(model, leaf);
	discard(model, leaf);
}

void rm_object_destroy(struct rm_model *model, struct rm_object *object)
{
	for (bool done = false; !done;) {
		struct rm_object *leaf = object;
		while (leaf->children || !LIST_EMPTY(&leaf->dependants))
			leaf = leaf->children ? leaf->children
					      : LIST_FIRST(&leaf->dependants)->dependant;
		done = leaf == object;
		destroy_leaf(model, leaf);
	}
}

/* NULL for a class that is not modelled. */
static const struct rm_kind *kind_of(const struct abi *abi, const struct abi_class *class)
{
	static const struct rm_kind *const kinds[] = {
		&rm_client_kind,
		&rm_device_kind,
		&rm_subdevice_kind,
		&rm_page_kind,
		&rm_mig_monitor_kind,
		&rm_mig_config_kind,
		&rm_mig_subscription_kind,
		&rm_video_kind,
		&rm_system_kind,
		&rm_caller_memory_kind,
		&rm_confidential_kind,
		&rm_space_kind,
		&rm_reservation_kind,
		&rm_address_range_kind,
		&rm_group_kind,
		&rm_share_kind,
		&rm_channel_kind,
		&rm_copy_kind,
		&rm_graphics_kind,
		&rm_debugger_kind,
		&rm_usermode_kind,
		&rm_diagnostics_kind,
		&rm_event_kind,
	};
	for (size_t i = 0; i < COUNT(kinds); i++)
		if (kind_is_among(kinds[i], abi_text(abi, class->impl)))
			return kinds[i];
	return NULL;
}

static rm_status place_client(struct rm_call *call, struct rm_object *client)
{
	struct rm_model *model = call->model;
	client->class = abi_class(call->abi, "NV01_ROOT_CLIENT");
	client->client = client;
	abi_set(call->escape, "hClass", client->class->id);
	if (client->handle && rm_client_find(model, client->handle))
		return "NV_ERR_INSERT_DUPLICATE_NAME";
	while (!client->handle || rm_client_find(model, client->handle))
		client->handle = (uint32_t)abi_const(call->abi, "RS_CLIENT_HANDLE_BASE") +
				 model->clients_made++;
	return RM_OK;
}

static rm_status choose_handle(const struct abi *abi, struct rm_object *object)
{
	struct rm_object *client = object->client;
	uint32_t range = (uint32_t)abi_const(abi, "RS_UNIQUE_HANDLE_RANGE");
	uint32_t firmware_base = (uint32_t)abi_const(abi, "RS_FW_UNIQUE_HANDLE_BASE");
	if (object->handle == client->handle || object->handle - firmware_base < range)
		return "NV_ERR_INVALID_OBJECT_HANDLE";
	if (object->handle && rm_object_find(client, object->handle))
		return "NV_ERR_INSERT_DUPLICATE_NAME";
	while (!object->handle || rm_object_find(client, object->handle))
		object->handle = (uint32_t)abi_const(abi, "RS_UNIQUE_HANDLE_BASE") +
				 client->root.handles_made++;
	return RM_OK;
}

static rm_status place_object(struct rm_call *call, struct abi_view request,
			      struct rm_object *object)
{
	const struct abi_class *class = object->class;
	rm_status status =
		rm_client_of_call(call, (uint32_t)abi_get(request, "hRoot"), &object->client);
	if (status)
		return status;
	if (class->priv > (call->caller->admin ? ABI_PRIV_ADMIN : ABI_PRIV_USER))
		return RM_NO_PERMISSION;
	object->parent =
		rm_object_find(object->client, (uint32_t)abi_get(request, "hObjectParent"));
	if (!object->parent)
		return "NV_ERR_OBJECT_NOT_FOUND";
	object->gpu = object->parent->gpu;
	status = rm_enter_gpu(call, object->gpu);
	if (status)
		return status;

	const char *parents = abi_text(call->abi, class->parents);
	if (!class->multi && rm_child_of_kind(object->parent, object->kind))
		return "NV_ERR_STATE_IN_USE";
	if (strcmp(parents, "any") != 0 && !rm_object_is_among(object->parent, parents))
		return "NV_ERR_INVALID_OBJECT_PARENT";
	if (object->kind && object->kind->in_class_list && !rm_gpu_has_class(call, class))
		return "NV_ERR_INVALID_CLASS";
	return choose_handle(call->abi, object);
}

static rm_status construct(struct rm_call *call, struct abi_view request, struct rm_object *object)
{
	bool is_client = object->kind == &rm_client_kind;
	rm_status status =
		is_client ? place_client(call, object) : place_object(call, request, object);
	if (status)
		return status;
	if (!object->kind)
		return RM_NOT_SUPPORTED;
	call->object = object;
	return object->kind->construct ? object->kind->construct(call) : RM_OK;
}

/* The GPU of the object that an allocation goes below, if there is one. */
static const struct sim_gpu *parent_gpu(const struct rm_call *call, struct abi_view request)
{
	struct rm_object *client = rm_client_find(call->model, (uint32_t)abi_get(request, "hRoot"));
	const struct rm_object *parent =
		client ? rm_object_find(client, (uint32_t)abi_get(request, "hObjectParent")) : NULL;
	return parent ? parent->gpu : NULL;
}

rm_status rm_create_object(struct rm_call *call, struct abi_view request,
			   const struct abi_class *class)
{
	if (rm_take_locks(call, ABI_API_LOCK_WRITE, class->alloc_locks, parent_gpu(call, request)))
		return rm_blocked;
	struct rm_object *object = calloc(1, sizeof(*object));
	if (!object)
		return RM_NO_MEMORY;
	object->class = class;
	object->kind = kind_of(call->abi, class);
	object->handle = (uint32_t)abi_get(request, "hObjectNew");
	rm_status status = construct(call, request, object);
	if (status) {
		call->object = NULL;
		discard(call->model, object);
		return status;
	}
	add_to_tree(call->model, object);
	rm_firmware_object_made(call->model, object);
	abi_set(request, "hObjectNew", object->handle);
	return RM_OK;
}

/* The size that the caller states is ignored: the class's own is copied in and back out. */
rm_status rm_alloc(struct rm_call *call)
{
	const struct abi_class *class =
		abi_class_by_id(call->abi, (uint32_t)abi_get(call->escape, "hClass"));
	uint64_t address = abi_get(call->escape, "pAllocParms");
	if (!class)
		return "NV_ERR_INVALID_CLASS";
	if (!address && class->params_required)
		return RM_INVALID_ARGUMENT;
	if (!address || !class->size)
		return rm_create_object(call, call->escape, class);

	void *params = malloc(class->size);
	if (!params)
		return RM_NO_MEMORY;
	call->params = abi_view(call->abi, abi_struct_at(call->abi, class->params), params);
	rm_status status = rm_copy_in(call, address, params, class->size);
	if (!status)
		status = rm_create_object(call, call->escape, class);
	if (!status) {
		status = rm_copy_out(call, address, params, class->size);
		if (status)
			rm_object_destroy(call->model, call->object);
	}
	call->params.bytes = NULL;
	free(params);
	return status;
}

static bool reaches_hung_gpu(const struct rm_object *object)
{
	if (object->gpu)
		return object->gpu->state.hung;
	for (const struct rm_object *child = object->children; child; child = child->sibling)
		if (child->gpu && child->gpu->state.hung)
			return true;
	return false;
}

/* Freeing a handle that the client does not have succeeds (rs_server.c). */
rm_status rm_free(struct rm_call *call)
{
	struct rm_object *client = NULL;
	rm_status status =
		rm_client_of_call(call, (uint32_t)abi_get(call->escape, "hRoot"), &client);
	if (status)
		return status;
	struct rm_object *object =
		rm_object_find(client, (uint32_t)abi_get(call->escape, "hObjectOld"));
	const struct sim_gpu *gpu = object ? object->gpu : NULL;
	enum abi_gpu_locks locks = object ? object->class->free_locks : ABI_GPU_LOCKS_NONE;
	if (rm_take_locks(call, ABI_API_LOCK_WRITE, locks, gpu) ||
	    (object && reaches_hung_gpu(object)))
		return rm_blocked;
	status = rm_injected_error(call, gpu);
	if (object && !status)
		rm_object_destroy(call->model, object);
	return status;
}

// SPDX-License-Identifier: MIT
/* Each client's handles, and the GPU and class that they stand for. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "sim/replay/objects.h"
#include "sim/replay/params.h"

/* Far from the numbers that clients choose themselves. */
#define FIRST_HANDLE UINT32_C(0xd1a00000)

struct replay_object *object_find(const struct replay *replay, uint64_t client, uint64_t handle)
{
	struct replay_object *object = replay->objects;
	while (object && (object->client != client || object->handle != handle))
		object = object->next;
	return object;
}

int object_refuse(const struct replay_request *request, uint64_t client)
{
	return escape_refuse(request, object_find(request->replay, client, client)
					      ? "NV_ERR_OBJECT_NOT_FOUND"
					      : "NV_ERR_INVALID_CLIENT");
}

const char *object_place(const char *gpu, char text[64])
{
	*text = '\0';
	if (strcmp(gpu, "-") != 0)
		text_format(text, 64, " on GPU %s", gpu);
	return text;
}

static int add_object(const struct replay_request *request, const struct replay_object *parent,
		      const struct replay_entry *origin)
{
	struct replay *replay = request->replay;
	uint32_t handle = (uint32_t)abi_get(request->escape, "hObjectNew");
	if (handle && object_find(replay, parent ? parent->client : handle, handle))
		return escape_refuse(request, "NV_ERR_INSERT_DUPLICATE_NAME");
	while (!handle || object_find(replay, parent ? parent->client : handle, handle))
		handle = FIRST_HANDLE + ++replay->last_handle;
	struct replay_object *object = calloc(1, sizeof(*object));
	if (!object)
		return -ENOMEM;
	*object = (struct replay_object){
		.next = replay->objects,
		.client = parent ? parent->client : handle,
		.handle = handle,
		.parent = parent ? parent->handle : 0,
		.origin = origin,
		.file = parent ? parent->file : request->file,
	};
	replay->objects = object;
	abi_set(request->escape, "hObjectNew", handle);
	return 0;
}

/* A deviceId means only what this client was told that it means. */
static const char *gpu_of_instance(const struct replay_object *client, uint64_t instance)
{
	bool is_known = client->instances && instance < MAX_INSTANCES;
	return is_known ? client->instances[instance] : NULL;
}

static int allocate(const struct replay_request *request, const struct replay_object *parent,
		    const char *name, struct replay_params *params)
{
	struct replay *replay = request->replay;
	const char *gpu = parent ? parent->origin->gpu : "-";
	bool names_gpu = parent && abi_has(params->view, "deviceId");
	uint64_t instance = names_gpu ? abi_get(params->view, "deviceId") : 0;
	if (names_gpu) {
		gpu = gpu_of_instance(parent, instance);
		abi_set(params->view, "deviceId", 0);
	}
	if (!gpu)
		return unrecorded(replay, "allocating %s with deviceId %" PRIu64, name, instance);

	char place[64];
	struct replay_entry *first = entry_find(replay, "alloc %s %s %" PRIu64, gpu,
						parent ? parent->origin->class : "-",
						abi_get(request->escape, "hClass"));
	struct replay_entry *entry = params_match(replay, first, params);
	if (!entry)
		return unrecorded(replay, "allocating %s%s%s", name, object_place(gpu, place),
				  first ? " with these inputs" : "");
	const struct replay_reply *reply = NULL;
	int result = reply_to(replay, request->caller, entry, &reply);
	if (!result)
		result = params_fill(params, reply);
	if (names_gpu)
		abi_set(params->view, "deviceId", instance);
	if (!result)
		result = params_write(request, params);
	if (!result)
		result = escape_finish(request, reply);
	return result || reply->status ? result : add_object(request, parent, entry);
}

int alloc_answer(const struct replay_request *request)
{
	const struct abi *abi = request->replay->abi;
	uint32_t id = (uint32_t)abi_get(request->escape, "hClass");
	uint64_t client = abi_get(request->escape, "hRoot");
	uint64_t parent_handle = abi_get(request->escape, "hObjectParent");
	const struct abi_class *class = abi_class_by_id(abi, id);
	bool is_client = class && !strcmp(abi_text(abi, class->impl), "RmClientResource");
	const struct replay_object *parent =
		is_client ? NULL : object_find(request->replay, client, parent_handle);
	if (!is_client && !parent)
		return object_refuse(request, client);

	char name[32];
	struct replay_params params;
	text_format(name, sizeof(name), "class %#x", id);
	int result = params_read(request, class ? abi_struct_at(abi, class->params) : NULL,
				 is_client ? 0 : abi_get(request->escape, "pAllocParms"),
				 class ? class->size : 0, &params);
	if (!result)
		result = allocate(request, parent, class ? abi_text(abi, class->key.name) : name,
				  &params);
	params_free(&params);
	return result;
}

static bool descends_from(const struct replay *replay, const struct replay_object *object,
			  const struct replay_object *ancestor)
{
	while (object && object != ancestor)
		object = object_find(replay, object->client, object->parent);
	return object;
}

/* The list has the newest first, so each object goes before its parent does. */
static void remove_objects(struct replay *replay, const struct replay_object *top,
			   const struct sim_file *file)
{
	for (struct replay_object **link = &replay->objects, *object; (object = *link);) {
		if (top ? !descends_from(replay, object, top) : object->file != file) {
			link = &object->next;
			continue;
		}
		bool is_last = object == top;
		*link = object->next;
		free((void *)object->instances);
		free(object);
		if (is_last)
			return;
	}
}

int free_answer(const struct replay_request *request)
{
	uint64_t client = abi_get(request->escape, "hRoot");
	const struct replay_object *object =
		object_find(request->replay, client, abi_get(request->escape, "hObjectOld"));
	if (!object)
		return object_refuse(request, client);
	remove_objects(request->replay, object, NULL);
	return escape_finish(request, &(struct replay_reply){ 0 });
}

void objects_close_file(struct replay *replay, const struct sim_file *file)
{
	remove_objects(replay, NULL, file);
}

// SPDX-License-Identifier: MIT
/* RM's escapes, with each object named by its GPU and class instead of its handle. */
#include <inttypes.h>
#include <string.h>

#include "features/record/blank.h"
#include "features/record/digest.h"
#include "lib/base/util.h"
#include "lib/rm/driver.h"

#define OBJECT_KEY "object %" PRIx64 " %" PRIx64
#define INSTANCE_KEY "instance %" PRIx64 " %" PRIx64
#define GPU_KEY "gpu %" PRIx64

enum {
	ESCAPE,
	PARAMS,
	FIRST_BUFFER,
	BINARY_UUID_SIZE = 16,
};

static struct abi_view view_of(const struct digest *digest, int type_index,
			       const struct event *event, size_t part)
{
	const struct abi_struct *type = abi_struct_at(digest->abi, type_index);
	bool fits = type && part < event->part_count && type->size <= event->sizes[part];
	return abi_view(digest->abi, fits ? type : NULL, event->parts[part]);
}

static struct abi_view escape_of(const struct digest *digest, const struct event *event)
{
	const struct abi_escape *escape = abi_escape(digest->abi, event->header->name);
	return view_of(digest, escape ? escape->params : -1, event, ESCAPE);
}

static unsigned omissions_of(const struct digest *digest)
{
	return OMIT_LOCAL | OMIT_ADDRESSES | (digest->keeps_names ? 0 : OMIT_NAMES);
}

static bool is_named(const struct event *event, const char *name)
{
	return event->header->kind == TAP_ESCAPE && strcmp(event->header->name, name) == 0;
}

/* The part may hold several structs of this type in a row. */
static void put_bytes(const struct digest *digest, json_object *object, const char *name,
		      const struct event *event, size_t part, int type_index)
{
	size_t size = event->sizes[part];
	recording_blank(view_of(digest, type_index, event, part), size, omissions_of(digest));
	json_object_object_add(object, name, recording_encode_bytes(event->parts[part], size));
}

static json_object *begin_answer(const struct digest *digest, const struct event *event,
				 const char *status_member)
{
	json_object *answer = answer_begin(event);
	if (answer)
		put_number(answer, "status",
			   (int64_t)abi_get(escape_of(digest, event), status_member));
	return answer;
}

static bool succeeded(json_object *answer)
{
	return answer && !json_object_get_int(json_object_object_get(answer, "errno")) &&
	       !json_object_get_int(json_object_object_get(answer, "status"));
}

/* Starts an entry about an object, and names the object's class under `role`. */
static json_object *begin_entry(const struct digest *digest, const char *kind, const char *role,
				uint64_t client, uint64_t handle)
{
	json_object *entry = entry_begin(kind);
	json_object *object = recall(digest, OBJECT_KEY, client, handle);
	json_object_object_add(entry, "gpu",
			       json_object_get(json_object_object_get(object, "gpu")));
	json_object_object_add(entry, role,
			       json_object_get(json_object_object_get(object, "class")));
	return entry;
}

/* An object is known by the entry that allocated it, which has its GPU and class. */
static void remember_object(struct digest *digest, json_object *entry, struct abi_view reply)
{
	uint64_t handle = abi_get(reply, "hObjectNew");
	uint64_t client =
		json_object_object_get(entry, "parent") ? abi_get(reply, "hRoot") : handle;
	remember(digest, json_object_get(entry), OBJECT_KEY, client, handle);
}

static void digest_allocation(struct digest *digest, const struct logged_call *exchange)
{
	struct abi_view header = escape_of(digest, exchange->request);
	uint64_t client = abi_get(header, "hRoot");
	const struct abi_class *class = abi_class_by_id(digest->abi, abi_get(header, "hClass"));
	int type = class ? class->params : -1;
	json_object *entry =
		begin_entry(digest, "alloc", "parent", client, abi_get(header, "hObjectParent"));
	json_object *answer = begin_answer(digest, exchange->answer, "status");

	/* A GPU's instance number depends on the order in which GPUs started. */
	struct abi_view params = view_of(digest, type, exchange->request, PARAMS);
	if (abi_has(params, "deviceId")) {
		json_object *gpu =
			recall(digest, INSTANCE_KEY, client, abi_get(params, "deviceId"));
		json_object_object_add(entry, "gpu", json_object_get(gpu));
		abi_set(params, "deviceId", 0);
		if (exchange->answer)
			abi_set(view_of(digest, type, exchange->answer, PARAMS), "deviceId", 0);
	}
	put_text(entry, "class", class ? abi_text(digest->abi, class->key.name) : NULL);
	put_number(entry, "id", (int64_t)abi_get(header, "hClass"));
	put_number(entry, "size", (int64_t)exchange->request->sizes[PARAMS]);
	put_bytes(digest, entry, "in", exchange->request, PARAMS, type);
	if (answer)
		put_bytes(digest, answer, "out", exchange->answer, PARAMS, type);
	if (succeeded(answer))
		remember_object(digest, entry, escape_of(digest, exchange->answer));
	entry_finish(digest, entry, exchange, answer);
}

static json_object *describe_buffers(const struct event *event, bool is_request)
{
	json_object *buffers = json_object_new_array();
	for (size_t i = FIRST_BUFFER; i < event->part_count; i++) {
		json_object *buffer = recording_encode_bytes(event->parts[i], event->sizes[i]);
		if (is_request) {
			json_object *bytes = buffer;
			buffer = json_object_new_object();
			put_number(buffer, "offset", (int64_t)event->tags[i]);
			put_number(buffer, "size", (int64_t)event->sizes[i]);
			json_object_object_add(buffer, "in", bytes);
		}
		json_object_array_add(buffers, buffer);
	}
	return buffers;
}

/* Asked for in binary, the UUID comes in a member whose name does not give it away. */
static void blank_binary_uuid(struct abi_view params)
{
	size_t size = 0;
	uint8_t *data = abi_bytes(params, "data", &size);
	if (data && abi_get(params, "length") == BINARY_UUID_SIZE)
		memset(data, 0, size);
}

/* In a replay the asker has another pid, and would take this one for a stranger's. */
static void drop_own_pid(struct abi_view params, uint64_t own)
{
	size_t count = MIN(abi_get(params, "pidTblCount"), abi_count(params, "pidTbl"));
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t pid = abi_get_at(params, "pidTbl", i);
		abi_set_at(params, "pidTbl", i, 0);
		if (pid != own)
			abi_set_at(params, "pidTbl", kept++, pid);
	}
	abi_set(params, "pidTblCount", kept);
}

static void digest_control(struct digest *digest, const struct logged_call *exchange)
{
	struct abi_view header = escape_of(digest, exchange->request);
	uint64_t client = abi_get(header, "hClient");
	const struct abi_control *control = abi_control_by_id(digest->abi, abi_get(header, "cmd"));
	int type = control ? control->params : -1;
	json_object *entry =
		begin_entry(digest, "control", "object", client, abi_get(header, "hObject"));
	json_object *answer = begin_answer(digest, exchange->answer, "status");
	const char *name = control ? abi_text(digest->abi, control->key.name) : "";
	put_text(entry, "name", control ? name : NULL);
	put_number(entry, "id", (int64_t)abi_get(header, "cmd"));
	put_number(entry, "size", (int64_t)exchange->request->sizes[PARAMS]);
	put_bytes(digest, entry, "in", exchange->request, PARAMS, type);
	json_object_object_add(entry, "buffers", describe_buffers(exchange->request, true));
	if (answer) {
		struct abi_view reply = view_of(digest, type, exchange->answer, PARAMS);
		if (!digest->keeps_names && strcmp(name, "NV2080_CTRL_CMD_GPU_GET_GID_INFO") == 0)
			blank_binary_uuid(reply);
		if (reply.type && strcmp(name, "NV2080_CTRL_CMD_GPU_GET_PIDS") == 0)
			drop_own_pid(reply, exchange->answer->header->process);
		put_bytes(digest, answer, "out", exchange->answer, PARAMS, type);
		json_object_object_add(answer, "buffers",
				       describe_buffers(exchange->answer, false));
	}
	if (succeeded(answer) &&
	    control == abi_control(digest->abi, "NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2")) {
		struct abi_view info = view_of(digest, type, exchange->answer, PARAMS);
		remember(digest, json_object_get(recall(digest, GPU_KEY, abi_get(info, "gpuId"))),
			 INSTANCE_KEY, client, abi_get(info, "deviceInstance"));
	}
	entry_finish(digest, entry, exchange, answer);
}

static void digest_mapping(struct digest *digest, const struct logged_call *exchange)
{
	struct abi_view params = abi_at(escape_of(digest, exchange->request), "params", 0);
	json_object *entry = begin_entry(digest, "map", "object", abi_get(params, "hClient"),
					 abi_get(params, "hMemory"));
	put_number(entry, "offset", (int64_t)abi_get(params, "offset"));
	put_number(entry, "length", (int64_t)abi_get(params, "length"));
	put_number(entry, "flags", (int64_t)abi_get(params, "flags"));
	entry_finish(digest, entry, exchange,
		     begin_answer(digest, exchange->answer, "params.status"));
}

static void remember_gpus(struct digest *digest, const struct event *answer)
{
	struct abi_view card = escape_of(digest, answer);
	const uint8_t *end = answer->parts[ESCAPE] + answer->sizes[ESCAPE];
	for (; card.type && card.bytes + card.type->size <= end; card.bytes += card.type->size) {
		struct rm_card facts = rm_decode_card(card);
		if (abi_get(card, "valid"))
			remember(digest, json_object_new_string(pci_name(facts.address).text),
				 GPU_KEY, (uint64_t)facts.gpu_id);
	}
}

static void digest_other(struct digest *digest, const struct logged_call *exchange)
{
	const struct event *request = exchange->request;
	const struct abi_escape *escape = abi_escape(digest->abi, request->header->name);
	if (!escape)
		return;
	json_object *entry = entry_begin("escape");
	json_object *answer = answer_begin(exchange->answer);
	put_text(entry, "name", request->header->name);
	put_number(entry, "nr", escape->nr);
	put_number(entry, "size", (int64_t)request->sizes[ESCAPE]);
	put_bytes(digest, entry, "in", request, ESCAPE, escape->params);
	if (answer)
		put_bytes(digest, answer, "out", exchange->answer, ESCAPE, escape->params);
	if (answer && is_named(request, "NV_ESC_CARD_INFO"))
		remember_gpus(digest, exchange->answer);
	entry_finish(digest, entry, exchange, answer);
}

void digest_escape(struct digest *digest, const struct logged_call *exchange)
{
	const struct event *request = exchange->request;
	if (is_named(request, "NV_ESC_RM_ALLOC"))
		digest_allocation(digest, exchange);
	else if (is_named(request, "NV_ESC_RM_CONTROL"))
		digest_control(digest, exchange);
	else if (is_named(request, "NV_ESC_RM_MAP_MEMORY"))
		digest_mapping(digest, exchange);
	else if (!is_named(request, "NV_ESC_RM_FREE") &&
		 !is_named(request, "NV_ESC_RM_UNMAP_MEMORY"))
		digest_other(digest, exchange);
}

void digest_page(struct digest *digest, const struct logged_call *exchange)
{
	const struct event *event = exchange->answer;
	json_object *entry = entry_begin("page");
	json_object *answer = json_object_new_object();
	json_object_object_add(entry, "gpu",
			       json_object_get(recall(digest, GPU_KEY, event->tags[0])));
	put_number(entry, "size", (int64_t)event->sizes[0]);
	recording_blank(abi_view(digest->abi, abi_struct(digest->abi, "NV00DE_SHARED_DATA"),
				 event->parts[0]),
			event->sizes[0], omissions_of(digest));
	put_bytes(digest, answer, "bytes", event, 0, -1);
	entry_finish(digest, entry, exchange, answer);
}

void digest_find_driver(struct digest *digest)
{
	struct event event;
	digest->abi = rm_newest_abi();
	for (size_t at = 0; !*digest->driver && digest_next_event(digest, &at, &event);)
		if (event.header->is_answer && is_named(&event, "NV_ESC_CHECK_VERSION_STR"))
			abi_get_text(escape_of(digest, &event), "versionString", digest->driver,
				     sizeof(digest->driver));
	const struct abi *nearest = rm_abi_for(digest->driver);
	if (nearest)
		digest->abi = nearest;
}

char *digest_find_serial(const struct digest *digest, const struct event *event, size_t *size)
{
	if (!event->header->is_answer || event->header->result)
		return NULL;
	if (event->header->kind == TAP_NVML &&
	    strcmp(event->header->name, "nvmlDeviceGetSerial") == 0) {
		*size = event->sizes[1];
		return (char *)event->parts[1];
	}
	const struct abi_control *control =
		is_named(event, "NV_ESC_RM_CONTROL")
			? abi_control_by_id(digest->abi, abi_get(escape_of(digest, event), "cmd"))
			: NULL;
	struct abi_view params = view_of(digest, control ? control->params : -1, event, PARAMS);
	return abi_has(params, "serialNumber") ? (char *)abi_bytes(params, "serialNumber", size)
					       : NULL;
}

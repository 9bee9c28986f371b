// SPDX-License-Identifier: MIT
/* Controls, found by GPU, class, number and inputs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "sim/replay/cards.h"
#include "sim/replay/controls.h"
#include "sim/replay/counters.h"
#include "sim/replay/index_lists.h"
#include "sim/replay/objects.h"

static int note_instance(struct replay *replay, struct replay_object *client, struct abi_view info)
{
	uint64_t instance = abi_get(info, "deviceInstance");
	if (!client->instances)
		client->instances = (const char **)calloc(MAX_INSTANCES, sizeof(const char *));
	if (!client->instances)
		return -ENOMEM;
	if (instance < MAX_INSTANCES)
		client->instances[instance] = gpu_by_id(replay, abi_get(info, "gpuId"));
	return 0;
}

static int follow_up(struct replay *replay, struct replay_object *object, const char *name,
		     struct replay_entry *entry, const struct replay_reply *reply,
		     struct abi_view params)
{
	if (reply->error || reply->status || !params.type)
		return 0;
	if (!strcmp(name, "NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2") ||
	    !strcmp(name, "NV0000_CTRL_CMD_GPU_GET_ID_INFO"))
		return note_instance(replay, object, params);
	if (!strcmp(name, "NV2080_CTRL_CMD_BUS_GET_PEX_UTIL_COUNTERS"))
		return counters_advance(replay, entry, reply, params);
	return 0;
}

static int answer(const struct replay_request *request, struct replay_object *object, uint32_t id,
		  const char *name, struct replay_params *params)
{
	struct replay *replay = request->replay;
	const struct replay_entry *origin = object->origin;
	struct replay_entry *first =
		entry_find(replay, "control %s %s %u", origin->gpu, origin->class, id);
	struct replay_entry *entry = params_match(replay, first, params);
	int result = 0;
	char place[64];
	if (!entry && index_list_answer(request, first, params, &result))
		return result;
	/* A recorder whose table did not fit took MIG for off, and recorded what follows from that.
	 */
	if (!first && replay->has_newer_table &&
	    !strcmp(name, "NV2080_CTRL_CMD_GPU_GET_ACTIVE_PARTITION_IDS"))
		return escape_refuse(request, "NV_ERR_NOT_SUPPORTED");
	if (!entry)
		return unrecorded(replay, "%s%s%s", name, object_place(origin->gpu, place),
				  first ? " with these inputs" : "");

	const struct replay_reply *reply = NULL;
	result = reply_to(replay, request->caller, entry, &reply);
	if (!result)
		result = params_fill(params, reply);
	if (!result)
		result = follow_up(replay, object, name, entry, reply, params->view);
	if (!result)
		result = params_write(request, params);
	return result ? result : escape_finish(request, reply);
}

int control_answer(const struct replay_request *request)
{
	const struct abi *abi = request->replay->abi;
	uint32_t id = (uint32_t)abi_get(request->escape, "cmd");
	uint64_t client = abi_get(request->escape, "hClient");
	struct replay_object *object =
		object_find(request->replay, client, abi_get(request->escape, "hObject"));
	if (!object)
		return object_refuse(request, client);

	const struct abi_control *control = abi_control_by_id(abi, id);
	char name[32];
	struct replay_params params;
	text_format(name, sizeof(name), "control %#x", id);
	int result = params_read(request, control ? abi_struct_at(abi, control->params) : NULL,
				 abi_get(request->escape, "params"),
				 abi_get(request->escape, "paramsSize"), &params);
	if (!result)
		result = answer(request, object, id,
				control ? abi_text(abi, control->key.name) : name, &params);
	params_free(&params);
	return result;
}

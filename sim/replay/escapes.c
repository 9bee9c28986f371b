// SPDX-License-Identifier: MIT
/* The ioctl entry, and the escapes that name no object. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "sim/replay/cards.h"
#include "sim/replay/controls.h"
#include "sim/replay/escapes.h"
#include "sim/replay/mappings.h"
#include "sim/replay/objects.h"
#include "sim/replay/params.h"

enum {
	MAX_ESCAPE_SIZE = _IOC_SIZEMASK + 1
};

/* The list has no inputs, and any room that takes all cards will do (nv.c). */
static int list_cards(const struct replay_request *request)
{
	struct abi_view card;
	const struct replay_reply *reply = NULL;
	struct replay_entry *entry = cards_entry(request->replay, &card);
	if (!entry)
		return unrecorded(request->replay, "NV_ESC_CARD_INFO");
	int result = reply_to(request->replay, request->caller, entry, &reply);
	if (result)
		return result;
	size_t room = request->escape_size / card.type->size * card.type->size;
	return recording_decode_bytes(reply->out.text, request->escape.bytes, room) ? -reply->error
										    : -EINVAL;
}

static int answer_other(const struct replay_request *request, uint32_t number, const char *name)
{
	struct replay *replay = request->replay;
	struct replay_params params = { .view = request->escape,
					.own = { .size = request->escape_size,
						 .bytes = request->escape.bytes } };
	struct replay_entry *first = entry_find(replay, "escape %u", number);
	struct replay_entry *entry = params_match(replay, first, &params);
	if (!entry && !name)
		return unrecorded(replay, "escape %#x", number);
	if (!entry)
		return unrecorded(replay, "%s%s", name, first ? " with these inputs" : "");
	const struct replay_reply *reply = NULL;
	int result = reply_to(replay, request->caller, entry, &reply);
	if (!result)
		result = params_fill(&params, reply);
	return result ? result : -reply->error;
}

static const struct abi_struct *layout_of(const struct abi *abi, const struct abi_escape *escape,
					  size_t size)
{
	const struct abi_struct *other = escape ? abi_struct_at(abi, escape->alt_params) : NULL;
	const struct abi_struct *usual = escape ? abi_struct_at(abi, escape->params) : NULL;
	if (other && other->size == size)
		return other;
	return usual && (usual->size == size || (escape->is_array && usual->size < size)) ? usual
											  : NULL;
}

static int dispatch(struct replay_request *request, uint32_t number)
{
	static const struct {
		const char *name;
		int (*answer)(const struct replay_request *request);
	} handlers[] = {
		{ "NV_ESC_RM_CONTROL", control_answer },
		{ "NV_ESC_RM_ALLOC", alloc_answer },
		{ "NV_ESC_RM_FREE", free_answer },
		{ "NV_ESC_RM_MAP_MEMORY", mapping_prepare },
		{ "NV_ESC_RM_UNMAP_MEMORY", mapping_release },
		{ "NV_ESC_CARD_INFO", list_cards },
	};
	const struct abi *abi = request->replay->abi;
	const struct abi_escape *escape = abi_escape_by_nr(abi, number);
	const char *name = escape ? abi_text(abi, escape->key.name) : NULL;
	request->escape.type = layout_of(abi, escape, request->escape_size);
	for (size_t i = 0; name && request->escape.type && i < COUNT(handlers); i++)
		if (!strcmp(handlers[i].name, name))
			return handlers[i].answer(request);
	return answer_other(request, number, name);
}

int escapes_answer(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		   uint32_t number, uint64_t argument)
{
	static uint8_t bytes[MAX_ESCAPE_SIZE];
	const struct abi *abi = replay_of(driver)->abi;
	const struct abi_escape *wrapper = abi_escape(abi, "NV_ESC_IOCTL_XFER_CMD");
	struct replay_request request = { replay_of(driver), caller, file,
					  abi_view(abi, abi_struct_at(abi, wrapper->params), bytes),
					  _IOC_SIZE(number) };
	number = _IOC_NR(number);
	if (number == wrapper->nr && request.escape_size == wrapper->size) {
		if (!sim_caller_read(caller, argument, bytes, request.escape_size))
			return -EFAULT;
		number = (uint32_t)abi_get(request.escape, "cmd");
		argument = abi_get(request.escape, "ptr");
		request.escape_size = abi_get(request.escape, "size");
	}
	if (request.escape_size > MAX_ESCAPE_SIZE)
		return -EINVAL;
	if (!sim_caller_read(caller, argument, bytes, request.escape_size))
		return -EFAULT;
	int result = dispatch(&request, number);
	if (result != SIM_HELD && !sim_caller_write(caller, argument, bytes, request.escape_size))
		return -EFAULT;
	return result;
}

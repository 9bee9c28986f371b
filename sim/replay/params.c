// SPDX-License-Identifier: MIT
/*
 * A call's parameters in the caller's memory. Their sizes always come from the caller, so no
 * recording can make a replay write outside them.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "features/record/blank.h"
#include "lib/base/text.h"
#include "sim/replay/params.h"

#define POLL_MASK "polledDataMask"

/* How much a pointer in a control's parameters points to (embedded_param_copy.c). */
static const struct {
	const char *pointer, *count;
	const char *element; /* NULL for words, and "" for bytes */
} lists[] = {
	{ "engineList", "engineCount" },
	{ "classList", "numClasses" },
	{ "capsTbl", "capsTblSize", "" },
	{ "pBuffer", "size", "" },
	{ "regOps", "regOpCount", "NV2080_CTRL_GPU_REG_OP" },
	{ "busInfoList", "busInfoListSize", INDEX_PAIR },
	{ "fbInfoList", "fbInfoListSize", INDEX_PAIR },
	{ "gpuInfoList", "gpuInfoListSize", INDEX_PAIR },
	{ "grInfoList", "grInfoListSize", INDEX_PAIR },
};

uint8_t *item_decode(const struct replay_item *item, size_t size)
{
	uint8_t *bytes = malloc(size + 1);
	if (bytes && !recording_decode_bytes(item->text, bytes, size)) {
		free(bytes);
		return NULL;
	}
	return bytes;
}

/* With no address, it reads zeros. */
static int buffer_read(const struct replay_request *request, struct caller_buffer *buffer)
{
	if (buffer->size > MAX_PARAMS_SIZE)
		return -EINVAL;
	buffer->bytes = calloc(1, buffer->size + 1);
	if (!buffer->bytes)
		return -ENOMEM;
	bool is_read = !buffer->address || sim_caller_read(request->caller, buffer->address,
							   buffer->bytes, buffer->size);
	return is_read ? 0 : -EFAULT;
}

static size_t element_size(const struct abi *abi, const char *element)
{
	if (!element || !*element)
		return element ? 1 : sizeof(uint32_t);
	const struct abi_struct *type = abi_struct(abi, element);
	return type ? type->size : 0;
}

int params_read(const struct replay_request *request, const struct abi_struct *type,
		uint64_t address, size_t size, struct replay_params *params)
{
	const struct abi *abi = request->replay->abi;
	*params = (struct replay_params){ .own = { .address = address, .size = size } };
	int result = buffer_read(request, &params->own);
	params->view = abi_view(abi, type && type->size <= size ? type : NULL, params->own.bytes);
	for (size_t i = 0; !result && i < COUNT(lists) && params->nested_count < MAX_ITEMS; i++) {
		size_t offset = 0;
		const struct abi_member *pointer =
			abi_member(params->view, lists[i].pointer, &offset);
		if (!pointer || pointer->kind != ABI_POINTER ||
		    !abi_has(params->view, lists[i].count) ||
		    !abi_get(params->view, lists[i].pointer))
			continue;
		struct caller_buffer *buffer = &params->nested[params->nested_count++];
		*buffer = (struct caller_buffer){
			.address = abi_get(params->view, lists[i].pointer),
			.offset = offset,
			.size = abi_get(params->view, lists[i].count) *
				element_size(abi, lists[i].element),
		};
		result = buffer_read(request, buffer);
	}
	return result;
}

static bool buffer_write(const struct replay_request *request, const struct caller_buffer *buffer)
{
	return !buffer->address ||
	       sim_caller_write(request->caller, buffer->address, buffer->bytes, buffer->size);
}

int params_write(const struct replay_request *request, const struct replay_params *params)
{
	for (size_t i = 0; i < params->nested_count; i++)
		if (!buffer_write(request, &params->nested[i]))
			return -EFAULT;
	return buffer_write(request, &params->own) ? 0 : -EFAULT;
}

void params_free(struct replay_params *params)
{
	free(params->own.bytes);
	for (size_t i = 0; i < params->nested_count; i++)
		free(params->nested[i].bytes);
}

static struct abi_view with_bytes(struct abi_view view, uint8_t *bytes)
{
	view.bytes = bytes;
	return view;
}

/* Ones in each byte that is not among the omissions, nor in the poll mask. */
static uint8_t *make_mask(const struct replay_params *params, unsigned omissions)
{
	uint8_t *mask = malloc(params->own.size + 1);
	if (!mask)
		return NULL;
	memset(mask, UINT8_MAX, params->own.size);
	recording_blank(with_bytes(params->view, mask), params->own.size, omissions);
	if (abi_has(params->view, POLL_MASK))
		abi_set(with_bytes(params->view, mask), POLL_MASK, 0);
	return mask;
}

static bool is_equal(const struct replay_item *recorded, const struct caller_buffer *buffer,
		     const uint8_t *mask)
{
	uint8_t *bytes = item_decode(recorded, buffer->size);
	bool equal = bytes;
	for (size_t i = 0; equal && i < buffer->size; i++)
		equal = !((bytes[i] ^ buffer->bytes[i]) & (mask ? mask[i] : UINT8_MAX));
	free(bytes);
	return equal;
}

static uint64_t poll_mask_of(const struct replay_entry *entry, struct abi_view layout)
{
	layout.bytes = layout.type ? item_decode(&entry->in, layout.type->size) : NULL;
	uint64_t mask = layout.bytes ? abi_get(layout, POLL_MASK) : 0;
	free(layout.bytes);
	return mask;
}

static uint64_t all_poll_groups(const struct abi *abi)
{
	uint64_t groups = 0;
	const struct abi_constant *group = NULL;
	while ((group = abi_next(abi, &abi->tables->constants, "NV00DE_RUSD_POLL_*", group)))
		if (!(group->value & (group->value - 1)))
			groups |= group->value;
	return groups;
}

/*
 * Polling can be asked for with the page's allocation or with a control, to the same effect. A
 * later rmtool may poll more of the driver's groups, whose sections then stay blank or stale.
 */
static bool covers_poll(const struct replay *replay, const struct replay_entry *entry,
			const struct replay_params *params)
{
	const struct abi *abi = replay->abi;
	const struct abi_control *poll = abi_control(abi, "NV00DE_CTRL_CMD_REQUEST_DATA_POLL");
	if (!abi_has(params->view, POLL_MASK))
		return true;
	uint64_t mask = poll_mask_of(entry, params->view);
	if (mask)
		mask |= all_poll_groups(abi);
	struct replay_entry *asked =
		poll && text_starts_with(entry->key, "alloc")
			? entry_find(replay, "control %s %s %u", entry->gpu, entry->class, poll->id)
			: NULL;
	for (; asked; asked = entry_next(replay, asked))
		mask |= poll_mask_of(asked, abi_view(abi, abi_struct_at(abi, poll->params), NULL));
	return !(abi_get(params->view, POLL_MASK) & ~mask);
}

static bool has_same_buffers(const struct replay_entry *entry, const struct replay_params *params)
{
	if (entry->buffer_count != params->nested_count)
		return false;
	for (size_t i = 0; i < entry->buffer_count; i++) {
		const struct replay_item *recorded = &entry->buffers[i];
		const struct caller_buffer *buffer = &params->nested[i];
		if (recorded->offset != buffer->offset || recorded->size != buffer->size ||
		    !is_equal(recorded, buffer, NULL))
			return false;
	}
	return true;
}

struct replay_entry *params_match(const struct replay *replay, struct replay_entry *entry,
				  const struct replay_params *params)
{
	uint8_t *mask = make_mask(params, replay->omissions);
	for (; mask && entry; entry = entry_next(replay, entry)) {
		/* To an allocation, no parameters are the same as zeroed ones. */
		bool fits = entry->in.size == params->own.size ||
			    (!entry->in.size && text_starts_with(entry->key, "alloc"));
		if (fits && is_equal(&entry->in, &params->own, mask) &&
		    has_same_buffers(entry, params) && covers_poll(replay, entry, params))
			break;
	}
	bool has_looked = mask;
	free(mask);
	return has_looked ? entry : NULL;
}

int params_fill(struct replay_params *params, const struct replay_reply *reply)
{
	uint8_t *mask = make_mask(params, OMIT_LOCAL);
	uint8_t *bytes = item_decode(&reply->out, params->own.size);
	int result = mask && bytes ? 0 : -ENOMEM;
	for (size_t i = 0; !result && i < params->own.size; i++)
		if (mask[i])
			params->own.bytes[i] = bytes[i];
	for (size_t i = 0; i < MIN(params->nested_count, reply->item_count); i++)
		recording_decode_bytes(reply->items[i].text, params->nested[i].bytes,
				       params->nested[i].size);
	free(mask);
	free(bytes);
	return result;
}

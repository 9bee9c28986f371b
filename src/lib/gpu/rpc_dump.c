// SPDX-License-Identifier: MIT
#include "lib/gpu/rpc_dump.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

struct protobuf_cursor {
	const uint8_t *next, *end;
};

struct item {
	uint64_t field, number;
	enum wire_type type;
	struct protobuf_cursor inner;
};

struct decoder {
	struct rpc_history *history;
	bool is_malformed, has_history;
	uint64_t gpu_field, gsp_field, calls_field, events_field;
	uint64_t function_field, start_field, end_field, data_fields[2], sequence_field;
};

static bool take_varint(struct protobuf_cursor *message, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64 && message->next < message->end; shift += 7) {
		uint8_t byte = *message->next++;
		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

static bool take_bytes(struct protobuf_cursor *message, uint64_t size, struct protobuf_cursor *out)
{
	if (size > (uint64_t)(message->end - message->next))
		return false;
	*out = (struct protobuf_cursor){ message->next, message->next + size };
	message->next = out->end;
	return true;
}

static bool take_value(struct protobuf_cursor *message, struct item *item)
{
	uint64_t size = 0;
	switch (item->type) {
	case WIRE_VARINT:
		return take_varint(message, &item->number);
	case WIRE_FIXED64:
		return take_bytes(message, sizeof(uint64_t), &item->inner);
	case WIRE_FIXED32:
		return take_bytes(message, sizeof(uint32_t), &item->inner);
	case WIRE_BYTES:
		return take_varint(message, &size) && take_bytes(message, size, &item->inner);
	}
	return false;
}

/* Steps to the next item of this type, past all others. */
static bool next_item(struct decoder *decoder, struct protobuf_cursor *message, enum wire_type type,
		      struct item *item)
{
	while (!decoder->is_malformed && message->next < message->end) {
		uint64_t key = 0;
		bool has_key = take_varint(message, &key);
		*item = (struct item){ .field = key >> 3, .type = key & 7 };
		if (!has_key || !item->field || !take_value(message, item))
			decoder->is_malformed = true;
		else if (item->type == type)
			return true;
	}
	return false;
}

static void decode_entry(struct decoder *decoder, struct protobuf_cursor message,
			 struct rpc_ring *ring)
{
	struct rpc_entry entry = { 0 };
	for (struct item item; next_item(decoder, &message, WIRE_VARINT, &item);) {
		if (item.field == decoder->function_field)
			entry.function = item.number;
		else if (item.field == decoder->start_field)
			entry.start_us = item.number;
		else if (item.field == decoder->end_field)
			entry.end_us = item.number;
		else if (item.field == decoder->data_fields[0])
			entry.data[0] = item.number;
		else if (item.field == decoder->data_fields[1])
			entry.data[1] = item.number;
		else if (item.field == decoder->sequence_field)
			entry.sequence = item.number;
	}
	/* The driver ends its list at the first entry without a function. */
	if (!entry.function || !entry.start_us)
		decoder->is_malformed = true;
	else if (ring->count < RPC_RING_CAPACITY)
		ring->entries[ring->count++] = entry;
}

static void decode_gsp(struct decoder *decoder, struct protobuf_cursor message)
{
	decoder->has_history = true;
	for (struct item item; next_item(decoder, &message, WIRE_BYTES, &item);) {
		if (item.field == decoder->calls_field)
			decode_entry(decoder, item.inner, &decoder->history->calls);
		else if (item.field == decoder->events_field)
			decode_entry(decoder, item.inner, &decoder->history->events);
	}
}

static void decode_gpu(struct decoder *decoder, struct protobuf_cursor message)
{
	for (struct item item; next_item(decoder, &message, WIRE_BYTES, &item);)
		if (item.field == decoder->gsp_field)
			decode_gsp(decoder, item.inner);
}

enum rmt_status rpc_dump_decode(const struct abi *abi, const uint8_t *bytes, size_t size,
				struct rpc_history *out, struct rmt_error *err)
{
	struct decoder decoder = {
		.history = out,
		.gpu_field = abi_const(abi, "NVDEBUG_NVDUMP_GPU_INFO"),
		.gsp_field = abi_const(abi, "NVDEBUG_GPUINFO_ENG_KGSP"),
		.calls_field = abi_const(abi, "NVDEBUG_ENG_KGSP_RPC_HISTORY"),
		.events_field = abi_const(abi, "NVDEBUG_ENG_KGSP_EVENT_HISTORY"),
		.function_field = abi_const(abi, "NVDEBUG_ENG_KGSP_RPCINFO_FUNCTION"),
		.start_field = abi_const(abi, "NVDEBUG_ENG_KGSP_RPCINFO_TS_START"),
		.end_field = abi_const(abi, "NVDEBUG_ENG_KGSP_RPCINFO_TS_END"),
		.data_fields = { abi_const(abi, "NVDEBUG_ENG_KGSP_RPCINFO_DATA0"),
				 abi_const(abi, "NVDEBUG_ENG_KGSP_RPCINFO_DATA1") },
		.sequence_field = abi_const(abi, "NVDEBUG_ENG_KGSP_RPCINFO_SEQUENCE"),
	};
	struct protobuf_cursor dump = { bytes, bytes + size };
	out->calls.count = 0;
	out->events.count = 0;
	for (struct item item; next_item(&decoder, &dump, WIRE_BYTES, &item);)
		if (item.field == decoder.gpu_field)
			decode_gpu(&decoder, item.inner);
	if (decoder.is_malformed)
		return fail(err, RMT_ERR_FAILED,
			    "the driver's dump of %zu bytes is malformed; please report it with "
			    "a recording",
			    size);
	if (!decoder.has_history)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "the driver's dump has no RPC history");
	return RMT_OK;
}

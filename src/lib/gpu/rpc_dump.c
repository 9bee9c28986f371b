// SPDX-License-Identifier: MIT
#include "lib/gpu/rpc_dump.h"

#include "lib/protobuf/wire.h"

struct decoder {
	struct rpc_history *history;
	bool is_malformed, has_history;
	uint64_t gpu_field, gsp_field, calls_field, events_field;
	uint64_t function_field, start_field, end_field, data_fields[2], sequence_field;
};

/* Steps to the next field of this type, past all others. */
static bool next_item(struct decoder *decoder, struct pb_reader *message, enum pb_type type,
		      struct pb_field *item)
{
	while (!decoder->is_malformed && pb_next(message, item))
		if (item->type == type)
			return true;
	decoder->is_malformed |= message->is_malformed;
	return false;
}

static void decode_entry(struct decoder *decoder, struct pb_reader message, struct rpc_ring *ring)
{
	struct rpc_entry entry = { 0 };
	for (struct pb_field item; next_item(decoder, &message, PB_VARINT, &item);) {
		if (item.number == decoder->function_field)
			entry.function = item.value;
		else if (item.number == decoder->start_field)
			entry.start_us = item.value;
		else if (item.number == decoder->end_field)
			entry.end_us = item.value;
		else if (item.number == decoder->data_fields[0])
			entry.data[0] = item.value;
		else if (item.number == decoder->data_fields[1])
			entry.data[1] = item.value;
		else if (item.number == decoder->sequence_field)
			entry.sequence = item.value;
	}
	/* The driver ends its list at the first entry without a function. */
	if (!entry.function || !entry.start_us)
		decoder->is_malformed = true;
	else if (ring->count < RPC_RING_CAPACITY)
		ring->entries[ring->count++] = entry;
}

static void decode_gsp(struct decoder *decoder, struct pb_reader message)
{
	decoder->has_history = true;
	for (struct pb_field item; next_item(decoder, &message, PB_BYTES, &item);) {
		if (item.number == decoder->calls_field)
			decode_entry(decoder, item.content, &decoder->history->calls);
		else if (item.number == decoder->events_field)
			decode_entry(decoder, item.content, &decoder->history->events);
	}
}

static void decode_gpu(struct decoder *decoder, struct pb_reader message)
{
	for (struct pb_field item; next_item(decoder, &message, PB_BYTES, &item);)
		if (item.number == decoder->gsp_field)
			decode_gsp(decoder, item.content);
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
	struct pb_reader dump = { bytes, size };
	out->calls.count = 0;
	out->events.count = 0;
	for (struct pb_field item; next_item(&decoder, &dump, PB_BYTES, &item);)
		if (item.number == decoder.gpu_field)
			decode_gpu(&decoder, item.content);
	if (decoder.is_malformed)
		return fail(err, RMT_ERR_FAILED,
			    "the driver's dump of %zu bytes is malformed; please report it with "
			    "a recording",
			    size);
	if (!decoder.has_history)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "the driver's dump has no RPC history");
	return RMT_OK;
}

// SPDX-License-Identifier: MIT
/* Copies between mapped memory, on a copy channel. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/objects/channel.h"

/* The engine takes a length of 32 bits, so a longer copy is launched in pieces. */
#define PIECE (2 * GIB)

enum {
	PIECES_ON_STACK = 128
};

enum rmt_status channel_copy_unchecked(struct rmt_channel *channel, uint64_t to, uint64_t from,
				       uint64_t size, uint64_t *ticket, struct rmt_error *err)
{
	uint32_t on_stack[PIECES_ON_STACK * COPY_WORDS];
	size_t pieces = round_up(size, PIECE) / PIECE;
	uint32_t *words =
		pieces <= PIECES_ON_STACK ? on_stack : calloc(pieces * COPY_WORDS, sizeof(*words));
	if (!words)
		return fail_no_memory(err);
	for (size_t i = 0; i < pieces; i++)
		copy_encode(&channel->context->encoding, words + i * COPY_WORDS, to + i * PIECE,
			    from + i * PIECE, MIN(PIECE, size - i * PIECE), true);
	enum rmt_status status = rmt_channel_submit(
		channel, &(struct rmt_pushbuffer){ words, pieces * COPY_WORDS }, 1, ticket, err);
	if (words != on_stack)
		free(words);
	return status;
}

/* What lies past a mapping's end may be other memory, or a channel's ring, and would not fault. */
static enum rmt_status check_range(const struct rmt_context *context, const char *side,
				   uint64_t address, uint64_t size, struct rmt_error *err)
{
	const struct rmt_memory *memory = index_find(&context->mappings, address, address);
	if (!memory || memory->is_for_a_channel)
		return fail(err, RMT_ERR_ARGUMENT,
			    "the copy's %s, 0x%" PRIx64
			    ", is in none of this context's mapped memory",
			    side, address);
	return memory_check_range(memory, address - memory->gpu_address, size, err);
}

enum rmt_status rmt_channel_copy(struct rmt_channel *channel, uint64_t to, uint64_t from,
				 uint64_t size, uint64_t *ticket, struct rmt_error *err)
{
	if (channel->type != RMT_CHANNEL_COPY || !size)
		return fail(err, RMT_ERR_ARGUMENT, "a copy needs a copy channel and a size");
	if (check_range(channel->context, "source", from, size, err) ||
	    check_range(channel->context, "destination", to, size, err))
		return RMT_ERR_ARGUMENT;
	if (to != from && to < from + size && from < to + size)
		return fail(
			err, RMT_ERR_ARGUMENT,
			"the copy's source and destination overlap, so it would read bytes that "
			"it has already written");
	return channel_copy_unchecked(channel, to, from, size, ticket, err);
}

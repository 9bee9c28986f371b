// SPDX-License-Identifier: MIT
/* The host engine: it takes turns between channels, and fetches their rings (clc56f.h). */
#include "sim/rm/work/work.h"
#include "lib/base/clock.h"
#include "sim/machine/attach.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/windows.h"
#include "sim/rm/work/doorbell.h"
#include "sim/rm/work/methods.h"
#include "sim/rm/work/userd.h"

#define TURN_BYTES (2 * MIB)
/* The wait between two looks at the doorbells grows with the time since the last work. */
#define SHORTEST_WAIT (20 * MICROSECOND)
#define LONGEST_WAIT (2 * MILLISECOND)
#define IDLE_TIME_PER_WAIT 16
#define HEADER "NVC56F_DMA_"
#define BAD_STREAM "PBDMA_ERROR"

/* An entry of no length is a control entry, and the top of its address is the opcode. */
static enum drv_step control_entry(struct drv_channel *channel, const uint32_t entry[2])
{
	static const char opcode[] = "NVC86F_GP_ENTRY1_OPCODE";
	const struct abi *abi = channel->model->abi;
	if (channel->gpu->chip.architecture >= SIM_HOPPER &&
	    drv_field_is(abi, opcode, "SET_PB_SEGMENT_EXTENDED_BASE", entry[1])) {
		channel->stream.high_address_bits =
			abi_bits_get(abi, "NVC86F_GP_ENTRY0_PB_EXTENDED_BASE_OPERAND", entry[0])
			<< 40;
		return DRV_STEP_DONE;
	}
	if (drv_field_is(abi, opcode, "NOP", entry[1]))
		return DRV_STEP_DONE;
	return drv_step_fail(channel, BAD_STREAM, "illegal ring entry %08x %08x", entry[0],
			     entry[1]);
}

/* GPGet moves on when an entry is fetched, which is before its work is done. */
static enum drv_step fetch_entry(struct drv_channel *channel)
{
	const struct abi *abi = channel->model->abi;
	struct drv_stream *stream = &channel->stream;
	uint32_t entry[2];
	struct drv_target slot = { DRV_HOST, channel->ring_address + stream->get * sizeof(entry) };
	if (stream->put >= channel->ring_entries)
		return drv_step_fail(channel, BAD_STREAM, "GPPut %u is outside the ring",
				     stream->put);
	if (!drv_work_read(channel, slot, entry, sizeof(entry)))
		return DRV_STEP_KILLED;
	stream->get = (stream->get + 1) % channel->ring_entries;
	drv_userd_report(channel, "GPGet", stream->get);
	stream->words_left = abi_bits_get(abi, "NVC56F_GP_ENTRY1_LENGTH", entry[1]);
	stream->address =
		stream->high_address_bits |
		drv_work_address(
			abi, "NVC56F_GP_ENTRY1_GET_HI", entry[1],
			entry[0] & (uint32_t)abi_bits_put(abi, "NVC56F_GP_ENTRY0_GET", UINT32_MAX));
	return stream->words_left ? DRV_STEP_DONE : control_entry(channel, entry);
}

/* Stops at the end of a page, so that the words before an unmapped one still run. */
static enum drv_step fetch_words(struct drv_channel *channel)
{
	struct drv_stream *stream = &channel->stream;
	uint64_t in_page = (DRV_PAGE_SIZE - stream->address % DRV_PAGE_SIZE) / sizeof(uint32_t);
	uint32_t count = (uint32_t)MIN(MIN(stream->words_left, in_page), COUNT(stream->fetched));
	if (!drv_work_read(channel, (struct drv_target){ DRV_HOST, stream->address },
			   stream->fetched, count * sizeof(uint32_t)))
		return DRV_STEP_KILLED;
	stream->fetched_count = count;
	stream->fetched_used = 0;
	stream->address += count * sizeof(uint32_t);
	stream->words_left -= count;
	return DRV_STEP_DONE;
}

static void take_data(struct drv_stream *stream, uint32_t data)
{
	stream->method.offset = stream->next_offset;
	stream->method.data = data;
	stream->method_unfinished = true;
	if (stream->increments_left) {
		stream->increments_left--;
		stream->next_offset += sizeof(data);
	}
}

static enum drv_step take_header(struct drv_channel *channel, uint32_t header)
{
	const struct abi *abi = channel->model->abi;
	struct drv_stream *stream = &channel->stream;
	uint32_t count = (uint32_t)abi_bits_get(abi, HEADER "METHOD_COUNT", header);
	stream->method.subchannel = (uint32_t)abi_bits_get(abi, HEADER "METHOD_SUBCHANNEL", header);
	stream->next_offset =
		(uint32_t)(abi_bits_get(abi, HEADER "METHOD_ADDRESS", header) * sizeof(header));
	stream->increments_left = 0;
	if (drv_field_is(abi, HEADER "SEC_OP", "INC_METHOD", header)) {
		stream->data_left = stream->increments_left = count;
	} else if (drv_field_is(abi, HEADER "SEC_OP", "NON_INC_METHOD", header)) {
		stream->data_left = count;
	} else if (drv_field_is(abi, HEADER "SEC_OP", "ONE_INC", header)) {
		stream->data_left = count;
		stream->increments_left = 1;
	} else if (drv_field_is(abi, HEADER "SEC_OP", "IMMD_DATA_METHOD", header)) {
		take_data(stream, count);
	} else if (drv_field_is(abi, HEADER "SEC_OP", "END_PB_SEGMENT", header)) {
		stream->words_left = stream->fetched_count = stream->fetched_used = 0;
	} else if (header != abi_const(abi, HEADER "NOP")) {
		return drv_step_fail(channel, BAD_STREAM, "illegal method header %08x", header);
	}
	return DRV_STEP_DONE;
}

/* A header's data may go on in the next pushbuffer. */
static enum drv_step step(struct drv_channel *channel)
{
	struct drv_stream *stream = &channel->stream;
	channel->budget -= DRV_METHOD_COST;
	if (stream->method_unfinished) {
		enum drv_step result = drv_host_execute(channel, stream->method);
		stream->method_unfinished = result == DRV_STEP_AGAIN;
		return result;
	}
	if (stream->fetched_used == stream->fetched_count)
		return stream->words_left ? fetch_words(channel) : fetch_entry(channel);
	uint32_t word = stream->fetched[stream->fetched_used++];
	if (!stream->data_left)
		return take_header(channel, word);
	stream->data_left--;
	take_data(stream, word);
	return DRV_STEP_DONE;
}

static bool has_work(const struct drv_stream *stream)
{
	return stream->method_unfinished || stream->fetched_used < stream->fetched_count ||
	       stream->words_left || stream->get != stream->put;
}

/* Returns whether it got any further. */
static bool take_turn(struct drv_channel *channel)
{
	bool moved = false;
	channel->budget = TURN_BYTES;
	channel->waiting = false;
	while (!channel->killed && channel->budget > 0 && has_work(&channel->stream)) {
		step(channel);
		if (channel->waiting)
			return moved;
		moved = true;
	}
	if (channel->killed || !has_work(&channel->stream))
		drv_channel_halt(channel);
	return moved;
}

uint64_t drv_work_tick(struct drv_model *model, uint64_t now_ns)
{
	drv_windows_reconcile(model);
	bool active = drv_doorbells_listen(model, now_ns);
	/* What was written before a ring must be seen by its work. */
	if (active)
		drv_windows_reconcile(model);
	for (struct drv_channel *channel = LIST_FIRST(&model->running), *next; channel;
	     channel = next) {
		next = LIST_NEXT(channel, among_running);
		if (channel->enabled && !channel->gpu->state.hung && !channel->gpu->state.lost)
			active |= take_turn(channel);
	}
	if (active) {
		model->last_work_ns = sim_now_ns();
		return now_ns;
	}
	if (!model->channel_count || LIST_EMPTY(&model->doorbells))
		return UINT64_MAX;
	uint64_t wait_ns = (now_ns - MIN(model->last_work_ns, now_ns)) / IDLE_TIME_PER_WAIT;
	return now_ns + MIN(MAX(wait_ns, SHORTEST_WAIT), LONGEST_WAIT);
}

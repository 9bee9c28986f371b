// SPDX-License-Identifier: MIT
/*
 * Running work: memory writes only. Blackwell no longer tells how far it has read the ring, so each
 * submission ends in a semaphore release of ours, and that alone frees its room.
 */
#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/objects/channel.h"

#define SPIN_TIME (200 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND
#define FIRST_RING_PAUSE (50 * MILLISECOND)
#define LONGEST_RING_PAUSE SECOND

enum {
	BIND_WORDS = 2,
	RELEASE_WORDS = 6,
};

static uint8_t *buffer(const struct rmt_channel *channel, enum channel_buffer which)
{
	return channel->buffers[which]->window.address;
}

static bool has_failed(const struct rmt_channel *channel, uint32_t *xid)
{
	const struct encoding *encoding = &channel->context->encoding;
	const uint8_t *notifier = buffer(channel, BUFFER_NOTIFIER);
	bool failed =
		atomic_load((const _Atomic uint16_t *)(notifier + encoding->error_status_offset));
	*xid = failed ? atomic_load(
				(const _Atomic uint32_t *)(notifier + encoding->error_xid_offset))
		      : 0;
	return failed;
}

static void note_progress(struct rmt_channel *channel)
{
	uint64_t seen = atomic_load((const _Atomic uint64_t *)buffer(channel, BUFFER_SEMAPHORE));
	/* The work itself can write there, so believe only what is possible. */
	if (seen > channel->completed && seen <= channel->submitted) {
		channel->completed = seen;
		channel->freed = channel->ends[seen % MAX_UNFINISHED];
	}
}

/*
 * A ring that overtakes GPPut finds no new work, and is lost. So work that stays unfinished is rung
 * for again, at growing intervals. A needless ring does no harm.
 */
static void ring_again_if_due(struct rmt_channel *channel)
{
	if (!channel->context->rings_through_bar0 || !channel->is_started ||
	    channel->completed == channel->submitted)
		return;
	int64_t now = clock_now();
	if (now < channel->next_ring)
		return;
	if (channel->ring_pause)
		channel_ring(channel);
	channel->ring_pause =
		MIN(MAX(2 * channel->ring_pause, FIRST_RING_PAUSE), LONGEST_RING_PAUSE);
	channel->next_ring = now + channel->ring_pause;
}

void rmt_channel_status(struct rmt_channel *channel, struct rmt_channel_status *status)
{
	*status = (struct rmt_channel_status){ .submitted = channel->submitted,
					       .started = channel->is_started };
	bool failed =
		context_check_process(channel->context, NULL) || has_failed(channel, &status->xid);
	/* After a failure the driver may release semaphores of work that never ran. */
	if (!failed) {
		note_progress(channel);
		ring_again_if_due(channel);
	}
	status->doorbells = channel->rings;
	status->completed = channel->completed;
	if (failed)
		status->state = RMT_CHANNEL_ERROR;
	else if (channel->completed < channel->submitted)
		status->state = channel->is_started ? RMT_CHANNEL_BUSY : RMT_CHANNEL_PENDING;
}

static enum rmt_status explain_failure(uint32_t xid, struct rmt_error *err)
{
	static const struct {
		const char *name, *cause;
	} causes[] = {
		{ "ROBUST_CHANNEL_FIFO_ERROR_MMU_ERR_FLT",
		  "it used an address that is not mapped" },
		{ "ROBUST_CHANNEL_PBDMA_ERROR", "its pushbuffer is invalid" },
		{ "ROBUST_CHANNEL_GR_EXCEPTION", "the graphics engine refused its work" },
	};
	const char *cause = "see the kernel log";
	for (size_t i = 0; i < COUNT(causes); i++)
		if (abi_const(rm_newest_abi(), causes[i].name) == xid)
			cause = causes[i].cause;
	return fail(err, RMT_ERR_FAILED,
		    "the channel failed with Xid %u: %s; destroy it, and create a new one", xid,
		    cause);
}

void channel_ring(struct rmt_channel *channel)
{
	const struct rmt_context *context = channel->context;
	uint8_t *page = context->doorbell.address;
	full_fence();
	*(volatile uint32_t *)(page + context->encoding.doorbell_offset) = channel->token;
	channel->rings++;
	channel->context->doorbells++;
}

/* Appends words to the pushbuffers, and a ring entry that points to them. */
static void push(struct rmt_channel *channel, const uint32_t *words, size_t count)
{
	const struct encoding *encoding = &channel->context->encoding;
	uint8_t *commands = buffer(channel, BUFFER_COMMANDS);
	size_t offset = RING_BYTES + channel->filled.words % PUSH_WORDS * sizeof(*words);
	uint64_t address = channel->buffers[BUFFER_COMMANDS]->gpu_address + offset;
	const uint32_t entry[] = { (uint32_t)address,
				   bits_put(encoding->entry_high, address >> 32) |
					   bits_put(encoding->entry_length, count) };
	memcpy(commands + offset, words, count * sizeof(*words));
	memcpy(commands + channel->filled.entries % RING_ENTRIES * sizeof(entry), entry,
	       sizeof(entry));
	channel->filled.words += count;
	channel->filled.entries++;
}

/* A submission's words lie in one piece, so it may have to skip the end of the area. */
static bool make_room(struct rmt_channel *channel, size_t entries, size_t words)
{
	uint64_t start = channel->filled.words;
	if (start % PUSH_WORDS + words > PUSH_WORDS)
		start = round_up(start, PUSH_WORDS);
	if (channel->completed == channel->submitted)
		channel->freed.words = start;
	/* One entry stays free, or a full ring would look empty. */
	if (channel->filled.entries + entries - channel->freed.entries >= RING_ENTRIES ||
	    start + words - channel->freed.words > PUSH_WORDS)
		return false;
	channel->filled.words = start;
	return true;
}

static enum rmt_status check_batch(const struct encoding *encoding,
				   const struct rmt_pushbuffer *batch, size_t count, size_t *words,
				   struct rmt_error *err)
{
	if (count > RMT_MAX_BATCH)
		return fail(err, RMT_ERR_ARGUMENT, "a batch has at most %d pushbuffers",
			    RMT_MAX_BATCH);
	*words = 0;
	for (size_t i = 0; i < count; i++) {
		enum rmt_status status =
			pushbuffer_check(encoding, batch[i].words, batch[i].count, true, err);
		if (status)
			return status;
		*words += batch[i].count;
	}
	if (*words > RMT_MAX_PUSHBUFFER_WORDS)
		return fail(err, RMT_ERR_ARGUMENT, "a batch has at most 1 MiB in all");
	return RMT_OK;
}

static void push_binding(struct rmt_channel *channel)
{
	const struct encoding *encoding = &channel->context->encoding;
	unsigned subchannel =
		channel->type == RMT_CHANNEL_COPY ? SUBCHANNEL_COPY : SUBCHANNEL_COMPUTE;
	const uint32_t words[BIND_WORDS] = {
		header_encode(encoding, MODE_INCREMENT, subchannel, encoding->set_object, 1),
		channel->object_class,
	};
	push(channel, words, COUNT(words));
	channel->is_bound = true;
}

static void push_release(struct rmt_channel *channel, uint64_t ticket)
{
	const struct encoding *encoding = &channel->context->encoding;
	uint64_t address = channel->buffers[BUFFER_SEMAPHORE]->gpu_address;
	const uint32_t words[RELEASE_WORDS] = {
		header_encode(encoding, MODE_INCREMENT, SUBCHANNEL_HOST,
			      encoding->semaphore_address, RELEASE_WORDS - 1),
		(uint32_t)address,
		address >> 32,
		(uint32_t)ticket,
		ticket >> 32,
		encoding->host_release,
	};
	push(channel, words, COUNT(words));
}

enum rmt_status rmt_channel_submit(struct rmt_channel *channel, const struct rmt_pushbuffer *batch,
				   size_t count, uint64_t *ticket, struct rmt_error *err)
{
	const struct encoding *encoding = &channel->context->encoding;
	size_t words = 0;
	uint32_t xid = 0;
	if (context_check_process(channel->context, err))
		return RMT_ERR_ARGUMENT;
	enum rmt_status status = check_batch(encoding, batch, count, &words, err);
	if (status)
		return status;
	if (has_failed(channel, &xid))
		return explain_failure(xid, err);
	note_progress(channel);
	if (channel->submitted - channel->completed >= MAX_UNFINISHED ||
	    !make_room(channel, count + 2, BIND_WORDS + words + RELEASE_WORDS)) {
		ring_again_if_due(channel);
		return fail(err, RMT_ERR_BUSY, "the channel's ring is full of unfinished work%s",
			    channel->is_started ? "" : ", and it is stopped");
	}

	if (!channel->is_bound && count)
		push_binding(channel);
	for (size_t i = 0; i < count; i++)
		push(channel, batch[i].words, batch[i].count);
	push_release(channel, ++channel->submitted);
	channel->ends[channel->submitted % MAX_UNFINISHED] = channel->filled;
	full_fence();
	*(volatile uint32_t *)(buffer(channel, BUFFER_USERD) + encoding->put_offset) =
		channel->filled.entries % RING_ENTRIES;
	channel_ring(channel);
	channel->next_ring = channel->ring_pause = 0;
	if (ticket)
		*ticket = channel->submitted;
	return RMT_OK;
}

enum rmt_status rmt_channel_wait(struct rmt_channel *channel, uint64_t ticket, int64_t timeout_ns,
				 struct rmt_error *err)
{
	if (context_check_process(channel->context, err))
		return RMT_ERR_ARGUMENT;
	if (ticket > channel->submitted)
		return fail(err, RMT_ERR_ARGUMENT, "ticket %" PRIu64 " was never given out",
			    ticket);
	for (int64_t began = clock_now();;) {
		struct rmt_channel_status status;
		rmt_channel_status(channel, &status);
		if (status.completed >= ticket)
			return RMT_OK;
		if (status.state == RMT_CHANNEL_ERROR)
			return explain_failure(status.xid, err);
		int64_t waited = clock_now() - began;
		if (waited >= timeout_ns)
			return fail(err, RMT_ERR_BUSY, "the work is not done yet%s",
				    status.started ? "" : ", since the channel is stopped");
		/* Sleeping for a share of the time so far delays any result by only that share. */
		if (waited > SPIN_TIME)
			clock_sleep_until(began + waited + MIN(waited / 64, LONGEST_PAUSE));
	}
}

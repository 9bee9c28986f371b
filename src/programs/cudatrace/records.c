// SPDX-License-Identifier: MIT
/* Moves CUPTI's activity records into the ring. What does not fit is counted, never waited for. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "programs/cudatrace/internal.h"

enum {
	/* CUPTI may keep one for each thread that launches. Beyond so many, they are small. */
	LARGE_BUFFERS = 128,
	/* The odd sizes tell our buffers from those of another client. */
	LARGE_BUFFER_SIZE = (512 << 10) - 56,
	SMALL_BUFFER_SIZE = (16 << 10) - 56,
	CLOCK_TRIES = 5,
	NAME_PROBES = 8,
};

/* From CUPTI's clock to CLOCK_MONOTONIC. */
struct clock_shift {
	int64_t amount, doubt;
	bool is_known;
};

static struct {
	pthread_mutex_t lock;
	uint64_t written;
	uint64_t names[NAME_SLOTS]; /* the hash of what the reader has in each slot */
	struct clock_shift shift;
} ring = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* CUPTI's clock may be set. A shift stays until it is shown wrong, so that neighbours never
 * overlap. */
static void compare_clocks(void)
{
	struct clock_shift best = { 0 };
	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t theirs = 0;
		int64_t before = clock_now();
		unsigned result = tracer.cupti.cuptiGetTimestamp(&theirs);
		int64_t doubt = (clock_now() - before) / 2 + 1;
		if (!result && (!best.is_known || doubt < best.doubt))
			best = (struct clock_shift){ (int64_t)(before + doubt - theirs), doubt,
						     true };
	}
	int64_t change = (int64_t)((uint64_t)best.amount - ring.shift.amount);
	int64_t margin = best.doubt + ring.shift.doubt + MICROSECOND;
	if (best.is_known && (!ring.shift.is_known || change > margin || change < -margin))
		ring.shift = best;
}

static bool has_room(size_t records)
{
	return ring.written - tracer.region->records_read <= RING_RECORDS - records;
}

static struct record *next_record(void)
{
	return &tracer.region->ring[ring.written++ % RING_RECORDS];
}

static uint16_t slot_for(uint64_t hash)
{
	for (unsigned i = 0; i < NAME_PROBES; i++) {
		uint16_t slot = (hash + i) % NAME_SLOTS;
		if (ring.names[slot] == hash || !ring.names[slot])
			return slot;
	}
	return hash % NAME_SLOTS;
}

static bool put_name(const char *name, uint16_t *slot)
{
	size_t length = strnlen(name, KERNEL_NAME_SIZE - 1);
	uint64_t hash = hash_text(name, length);
	*slot = slot_for(hash);
	if (ring.names[*slot] == hash)
		return true;
	if (!has_room(1 + RECORDS_FOR_TEXT(length)))
		return false;
	*next_record() = (struct record){ .kind = RECORD_NAME, .name = *slot, .bytes = length };
	for (size_t done = 0; done < length; done += sizeof(struct record))
		memcpy(next_record(), name + done, MIN(length - done, sizeof(struct record)));
	ring.names[*slot] = hash;
	return true;
}

/* CUPTI leaves the times at 0 where it could not take them. */
static bool put(struct record *record, uint64_t start, uint64_t end)
{
	if (!start || end < start || !ring.shift.is_known || !has_room(1))
		return false;
	record->start = (int64_t)(start + ring.shift.amount);
	record->end = (int64_t)(end + ring.shift.amount);
	*next_record() = *record;
	return true;
}

static bool put_kernel(const struct cupti_kernel *kernel)
{
	struct record record = {
		.kind = RECORD_KERNEL,
		.device = kernel->device,
		.context = kernel->context,
		.stream = kernel->stream,
		.channel = tracer.version >= CUPTI_WITH_CHANNELS ? kernel->channel : UNKNOWN,
	};
	memcpy(record.grid, kernel->grid, sizeof(record.grid));
	memcpy(record.block, kernel->block, sizeof(record.block));
	return put_name(kernel->name ? kernel->name : "", &record.name) &&
	       put(&record, kernel->start, kernel->end);
}

static bool put_transfer(const struct cupti_transfer *transfer)
{
	bool is_fill = transfer->kind == ACTIVITY_FILL;
	struct record record = {
		.kind = is_fill ? RECORD_FILL : RECORD_COPY,
		.direction = is_fill ? 0 : transfer->direction,
		.device = transfer->device,
		.context = transfer->context,
		.stream = transfer->stream,
		.channel = UNKNOWN,
		.bytes = transfer->bytes,
	};
	if (tracer.version >= CUPTI_WITH_CHANNELS)
		record.channel = transfer->kind == ACTIVITY_PEER_COPY ? transfer->peer_channel
								      : transfer->channel;
	return put(&record, transfer->start, transfer->end);
}

/* Returns how many records were lost. */
static size_t empty_buffer(uint8_t *buffer, size_t used)
{
	size_t lost = 0;
	size_t kernels = 0;
	void *record = NULL;
	unsigned result;
	compare_clocks();
	while (!(result = tracer.cupti.cuptiActivityGetNextRecord(buffer, used, &record))) {
		uint32_t kind = *(const uint32_t *)record;
		kernels += kind == ACTIVITY_KERNEL;
		if (kind == ACTIVITY_KERNEL)
			lost += !put_kernel(record);
		else if (kind == ACTIVITY_COPY || kind == ACTIVITY_FILL ||
			 kind == ACTIVITY_PEER_COPY)
			lost += !put_transfer(record);
	}
	atomic_store_explicit(&tracer.region->records_written, ring.written, memory_order_release);
	tracer.region->kernels_heard += kernels + (result != CUPTI_NO_MORE_RECORDS);
	/* At least the incomplete record that ended the walk. */
	return lost + (result != CUPTI_NO_MORE_RECORDS);
}

static uint64_t buffers_out(void)
{
	uint64_t returned = tracer.buffers_returned;
	return MAX(tracer.buffers_lent, returned) - returned;
}

/*
 * It never declines, since that can crash CUPTI before CUDA 12.9. The memory is malloc()'s, since a
 * profiler that takes over gets the buffer back, and may free it as one of its own.
 */
static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	int saved_errno = errno;
	*most_records = 0;
	*size = LARGE_BUFFER_SIZE;
	*buffer = buffers_out() < LARGE_BUFFERS ? malloc(*size) : NULL;
	if (!*buffer) {
		*size = SMALL_BUFFER_SIZE;
		*buffer = malloc(*size);
	}
	tracer.buffers_lent += *buffer != NULL;
	errno = saved_errno;
}

/* Returns whether there were any. */
static bool count_dropped(void *context, uint32_t stream)
{
	size_t dropped = 0;
	if (tracer.cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped))
		return false;
	tracer.region->records_dropped += dropped;
	tracer.region->kernels_heard += dropped;
	return dropped;
}

/*
 * Another client's buffer is neither freed nor written, since that client may still use it. It is
 * remembered, so that a leak checker in the program does not report it.
 */
static void keep_buffer(uint8_t *buffer)
{
	static struct kept {
		struct kept *earlier;
		uint8_t *buffer;
	} * _Atomic latest;
	struct kept *kept = malloc(sizeof(*kept));
	if (!kept)
		return;
	kept->buffer = buffer;
	kept->earlier = atomic_exchange(&latest, kept);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	if (!tracer.is_on)
		return;
	int saved_errno = errno;
	count_dropped(context, stream);
	if (buffer && used) {
		pthread_mutex_lock(&ring.lock);
		tracer.region->records_dropped += empty_buffer(buffer, MIN(used, size));
		pthread_mutex_unlock(&ring.lock);
	}
	bool is_ours = buffer && (size == LARGE_BUFFER_SIZE || size == SMALL_BUFFER_SIZE);
	tracer.buffers_returned += is_ours;
	tracer.region->launches_since_buffer = 0;
	if (is_ours)
		free(buffer);
	else if (buffer)
		keep_buffer(buffer);
	errno = saved_errno;
}

/*
 * A client of records need not subscribe, and no call asks for one. By the header, a flush succeeds
 * only once one has registered. Lest a CUPTI that flushes anyway leave every program untraced, that
 * client must also have kernel records on, which makes CUPTI refuse their serial kind.
 */
static bool has_earlier_client(void)
{
	const struct cupti *cupti = &tracer.cupti;
	if (!tracer.was_cupti_loaded || cupti->cuptiActivityFlushAll(0) != CUPTI_OK)
		return false;
	unsigned result = cupti->cuptiActivityEnable(ACTIVITY_SERIAL_KERNEL);
	if (!result)
		cupti->cuptiActivityDisable(ACTIVITY_SERIAL_KERNEL);
	return result == CUPTI_CLASH;
}

unsigned records_begin(void)
{
	static const unsigned kinds[] = { ACTIVITY_KERNEL, ACTIVITY_COPY, ACTIVITY_PEER_COPY,
					  ACTIVITY_FILL };
	if (has_earlier_client())
		return CUPTI_TAKEN;
	unsigned result = tracer.cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
	for (size_t i = 0; !result && i < COUNT(kinds); i++)
		result = tracer.cupti.cuptiActivityEnable(kinds[i]);
	if (!result)
		launches_follow();
	return result;
}

void records_flush(void)
{
	if (buffers_out())
		tracer.cupti.cuptiActivityFlushAll(0);
}

void records_end(void)
{
	const struct cupti *cupti = &tracer.cupti;
	uint32_t is_subscribed = false;
	if (cupti->cuptiGetCallbackState(&is_subscribed, tracer.subscriber, DOMAIN_RESOURCE,
					 ON_CONTEXT_CREATED) ||
	    !is_subscribed) {
		tracer.region->was_detached = true;
		return;
	}
	/* The callbacks of a profiler that took over may by now lead into destroyed objects. */
	if (buffers_out() && (cupti->cuptiActivityRegisterCallbacks(lend_buffer, take_buffer) ||
			      cupti->cuptiActivityFlushAll(FLUSH_FORCED)))
		return;
	if (count_dropped(NULL, 0))
		tracer.region->launches_since_buffer = 0;
	tracer.region->has_flushed = true;
}

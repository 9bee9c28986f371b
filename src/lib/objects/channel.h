// SPDX-License-Identifier: MIT
/* A channel, in a group of its own so that it starts and stops by itself. */
#pragma once

#include "lib/objects/memory.h"

enum {
	RING_ENTRIES = 1024,
	RING_BYTES = RING_ENTRIES * sizeof(uint64_t),
	/* The longest submission, with room for our own words around it. */
	PUSH_WORDS = RMT_MAX_PUSHBUFFER_WORDS + 1024,
	/* Each submission takes at least two entries. */
	MAX_UNFINISHED = RING_ENTRIES / 2,
};

enum channel_buffer {
	BUFFER_COMMANDS, /* the ring, and then the pushbuffers */
	BUFFER_SEMAPHORE,
	BUFFER_NOTIFIER,
	BUFFER_USERD,
	BUFFER_COUNT
};

/* How far the ring and the pushbuffers have been filled, counted without wrapping. */
struct fill {
	uint64_t entries, words;
};

struct rmt_channel {
	struct rmt_context *context;
	uint64_t number;
	enum rmt_channel_type type;
	struct engine engine;
	struct rmt_reservation *reservation;
	struct index_entry by_number;

	uint32_t group, share, handle, object; /* `share` is 0 for a copy channel */
	uint32_t channel_class, object_class;
	uint32_t token;
	struct rmt_memory *buffers[BUFFER_COUNT];

	/* What a holder undoes if the policy dies. The timeslice is 0 if it was left alone. */
	bool is_stopped_by_policy;
	uint64_t timeslice_before_policy;

	bool is_started, is_bound;
	bool was_adjusted; /* a holder has changed its schedule or timeslice */
	uint64_t submitted, completed, rings;
	int64_t next_ring, ring_pause; /* for ringing again; both are 0 after a submission */
	struct fill filled, freed;
	struct fill ends[MAX_UNFINISHED]; /* by ticket */
};

/* Tells which channels to make for an engine such as "ce2". NULL stands for any copy engine. */
enum rmt_status channel_kind_of(const char *engine, enum rmt_channel_type *type, int *instance,
				struct rmt_error *err);
/* As rmt_channel_create(), but it gets no number and is not listed among the caller's. */
enum rmt_status channel_create(struct rmt_context *context, enum rmt_channel_type type,
			       int instance, struct rmt_channel **out, struct rmt_error *err);
/* Destroys a channel, even one that has work or is part of a reservation. Accepts NULL. */
void channel_destroy(struct rmt_channel *channel);
/* Makes `count` listed channels, or none. `out` has room for them. */
enum rmt_status channels_create(struct rmt_context *context, enum rmt_channel_type type,
				int instance, size_t count, struct rmt_channel **out,
				struct rmt_error *err);
enum rmt_status channel_get_timeslice(const struct rmt_channel *channel, uint64_t *microseconds,
				      struct rmt_error *err);
/* As rmt_channel_copy(), for a caller that knows its ranges to be mapped and not to overlap. */
enum rmt_status channel_copy_unchecked(struct rmt_channel *channel, uint64_t to, uint64_t from,
				       uint64_t size, uint64_t *ticket, struct rmt_error *err);
/* Writes the channel's token to the GPU's doorbell, which makes the GPU look for new work. */
void channel_ring(struct rmt_channel *channel);
/* RMT_ERR_BUSY if a channel outside `except` has unfinished work, which may use this memory. */
enum rmt_status channels_check_idle(const struct rmt_memory *memory,
				    const struct rmt_reservation *except, struct rmt_error *err);

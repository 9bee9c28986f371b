// SPDX-License-Identifier: MIT
/* RM has no reservations. Ours are real channels and real memory, kept under one name. */
#pragma once

#include "lib/objects/channel.h"

enum {
	MAX_CHANNELS_AT_ONCE = 1024,
	RESERVATION_OWNER_SIZE = 64,
};

struct rmt_reservation {
	struct rmt_context *context;
	struct index_entry by_id;
	char owner[RESERVATION_OWNER_SIZE];
	int instance; /* of the engine, as it was asked for */
	int64_t expires; /* 0 for never */
	struct rmt_memory *memory;
	size_t channel_count;
	struct rmt_channel *channels[];
};

enum rmt_status reservation_create(struct rmt_context *context, uint64_t id,
				   enum rmt_channel_type type, int instance, size_t channels,
				   uint64_t video_bytes, struct rmt_reservation **out,
				   struct rmt_error *err);
/* Ends a reservation and destroys its channels. Memory that is in use stays, as ordinary memory. */
void reservation_dissolve(struct rmt_reservation *reservation);

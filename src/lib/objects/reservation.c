// SPDX-License-Identifier: MIT
#include "lib/objects/reservation.h"

#include <stdlib.h>

enum rmt_status reservation_create(struct rmt_context *context, uint64_t id,
				   enum rmt_channel_type type, int instance, size_t channels,
				   uint64_t video_bytes, struct rmt_reservation **out,
				   struct rmt_error *err)
{
	if ((!channels && !video_bytes) || channels > MAX_CHANNELS_AT_ONCE)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a reservation needs memory or channels, and has at most %d of those",
			    MAX_CHANNELS_AT_ONCE);
	struct rmt_reservation *reservation =
		calloc(1, sizeof(*reservation) + channels * sizeof(struct rmt_channel *));
	if (!reservation ||
	    !index_add(&context->reservations, &reservation->by_id, id, id, reservation)) {
		free(reservation);
		return fail_no_memory(err);
	}
	reservation->context = context;
	reservation->instance = instance;
	enum rmt_status status = video_bytes
					 ? rmt_memory_alloc(context, RMT_MEMORY_VIDEO, video_bytes,
							    &reservation->memory, err)
					 : RMT_OK;
	if (!status)
		status = channels_create(context, type, instance, channels, reservation->channels,
					 err);
	if (status) {
		reservation_dissolve(reservation);
		return status;
	}
	reservation->channel_count = channels;
	for (size_t i = 0; i < channels; i++)
		reservation->channels[i]->reservation = reservation;
	if (reservation->memory)
		reservation->memory->reservation = reservation;
	*out = reservation;
	return RMT_OK;
}

enum rmt_status rmt_reservation_create(struct rmt_context *context, enum rmt_channel_type type,
				       size_t channels, uint64_t video_bytes,
				       struct rmt_reservation **out, struct rmt_error *err)
{
	return reservation_create(context, atomic_fetch_add(context->handles_used, 1), type,
				  ANY_INSTANCE, channels, video_bytes, out, err);
}

void reservation_dissolve(struct rmt_reservation *reservation)
{
	for (size_t i = 0; i < reservation->channel_count; i++)
		channel_destroy(reservation->channels[i]);
	if (reservation->memory) {
		reservation->memory->reservation = NULL;
		rmt_memory_free(reservation->memory, NULL);
	}
	index_remove(&reservation->context->reservations, &reservation->by_id);
	free(reservation);
}

enum rmt_status rmt_reservation_release(struct rmt_reservation *reservation, struct rmt_error *err)
{
	enum rmt_status status =
		reservation->memory ? memory_check_unused(reservation->memory, reservation, err)
				    : RMT_OK;
	if (!status)
		reservation_dissolve(reservation);
	return status;
}

struct rmt_channel *rmt_reservation_channel(const struct rmt_reservation *reservation, size_t index)
{
	return index < reservation->channel_count ? reservation->channels[index] : NULL;
}

struct rmt_memory *rmt_reservation_memory(const struct rmt_reservation *reservation)
{
	return reservation->memory;
}

// SPDX-License-Identifier: MIT
/* The typed requests that rmtool's own code sends to a holder, and the holder's side of them. */
#pragma once

#include "lib/objects/reservation.h"
#include "runtime/holder/wire.h"

/* A reservation, as it is asked for and as a holder lists it. */
struct held_reservation {
	uint64_t id; /* in a request: 0 for a new id, or that of a lost reservation to make again */
	uint64_t bytes, channels;
	enum rmt_channel_type type;
	int instance; /* of the engine, or ANY_INSTANCE */
	int64_t ttl; /* the time until it expires; 0 for never */
	char owner[RESERVATION_OWNER_SIZE];
};

struct held_channel {
	uint64_t number, submitted;
	uint64_t reservation; /* 0 if it belongs to none */
	enum rmt_channel_type type;
	enum rmt_channel_state state;
	int holder_pid;
	int is_started;
};

/* Raise the revision in HOLDER_BUILD with any change to these structs or operations. */
struct operation {
	char build[32]; /* HOLDER_BUILD; the client sets this and `flags` */
	enum operation_kind {
		OPERATION_RESERVE, /* makes `reservation`; its result is the id */
		OPERATION_RELEASE, /* frees the one with `reservation.id` */
		OPERATION_LIST_RESERVATIONS, /* its result is an array of struct held_reservation */
		OPERATION_LIST_CHANNELS, /* its result is an array of struct held_channel */
		OPERATION_CLEAR, /* frees all that the holder has, so that it exits */
		OPERATION_START, /* this one and those below are about `channel` */
		OPERATION_STOP,
		OPERATION_SET_TIMESLICE, /* its result is the earlier timeslice */
	} kind;
	unsigned flags; /* of enum request_flags */
	uint64_t channel, timeslice_us;
	struct held_reservation reservation;
};

/* Copies the operation out of a packet, and refuses one that is not of this build. */
enum rmt_status operation_read(const struct packet *request, struct operation *operation,
			       struct rmt_error *err);
/* Performs the operation in a packet under the holder's lock, and writes its result. */
enum rmt_status operation_perform(const struct packet *request, FILE *result,
				  struct rmt_error *err);

/* The calls below need the holder's lock. */

struct held_reservation reservation_describe(const struct rmt_reservation *reservation);
/* Makes what reservation_describe() described, under an `id` that is free. */
enum rmt_status reservation_make_as(struct rmt_context *context, uint64_t id,
				    const struct held_reservation *wanted,
				    struct rmt_reservation **made, struct rmt_error *err);
/* Makes a reservation. If it is there already under the id asked for, that one is the result. */
enum rmt_status holder_make_reservation(struct rmt_context *context,
					const struct held_reservation *wanted,
					struct rmt_reservation **made, struct rmt_error *err);
/* Frees every object, even what is pinned or busy, and lets a script's holder exit. */
void holder_clear(struct rmt_context *context);
/* Finds a channel by its number, or fails with RMT_ERR_NOT_FOUND. */
enum rmt_status holder_find_channel(const struct rmt_context *context, uint64_t number,
				    struct rmt_channel **channel, struct rmt_error *err);
/* Writes the reservations to the state file, so that they can be made again if the holder dies. */
void reservations_save(const struct rmt_context *context);

/* Describes the failure to release a reservation that no holder has. */
enum rmt_status reservation_not_found(uint64_t id, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* One gRPC call. The connection fills in the request; a thread of the call's own answers it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/protobuf/wire.h"
#include "programs/serve/http/address.h"
#include "programs/serve/module.h"

enum grpc_status {
	GRPC_OK = 0,
	GRPC_UNKNOWN = 2,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_NOT_FOUND = 5,
	GRPC_PERMISSION_DENIED = 7,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_FAILED_PRECONDITION = 9,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_INTERNAL = 13,
	GRPC_UNAVAILABLE = 14,
	GRPC_UNAUTHENTICATED = 16,
};

enum {
	/* Before each message: whether it is compressed, and its length in four bytes. */
	FRAME_HEADER_SIZE = 5,
};

/* What all connections and calls share. */
struct grpc_server {
	const struct serve_host *host;
	bool is_on_loopback;
	/* For the first request, for the rest of any request, and for a reply to be read. */
	int64_t patience;
	int wakeup; /* an eventfd, by which calls tell the connections' thread of news */
	atomic_bool is_stopping;
	atomic_int running_calls;
};

struct grpc_call {
	struct grpc_server *server;
	char peer[ADDRESS_TEXT_SIZE];
	const struct command *command; /* NULL for an unknown method */
	char *authorization; /* owned; NULL if not sent */
	bool names_a_compression;
	struct pb_buffer request;

	atomic_int owners;
	atomic_bool is_abandoned;
	pthread_mutex_t lock; /* guards the members below */
	struct pb_buffer unsent;
	bool is_finished; /* once it is set, `status` and `message` no longer change */
	enum grpc_status status;
	char message[sizeof(struct rmt_error)];
};

/* Makes an empty call for the connection to fill in. Returns NULL if memory ran out. */
struct grpc_call *call_new(struct grpc_server *server, const char *peer);
/* Starts the thread that answers the call. The whole request must have arrived. */
void call_start(struct grpc_call *call);
void call_finish(struct grpc_call *call, enum grpc_status status, const char *message);
/* Moves out the next bytes of the replies. `is_last` tells that the status follows them. */
size_t call_take(struct grpc_call *call, uint8_t *bytes, size_t size, bool *is_last);
/* Whether there are bytes or a status to send. */
bool call_has_news(struct grpc_call *call);
/*
 * Gives up the connection's share of the call. A stream stops; a command runs to its end unheard.
 */
void call_abandon(struct grpc_call *call);

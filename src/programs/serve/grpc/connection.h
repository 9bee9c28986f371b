// SPDX-License-Identifier: MIT
/* gRPC's framing over one HTTP/2 connection. One thread serves them all, and never waits here. */
#pragma once

#include <poll.h>

#include "programs/serve/grpc/call.h"

struct grpc_connection;

/* Takes the socket over. NULL when memory runs out. */
struct grpc_connection *connection_open(struct grpc_server *server, int fd, const char *peer);
void connection_close(struct grpc_connection *connection);

struct pollfd connection_poll(const struct grpc_connection *connection);
/* Does all that is possible now. False if it is over, or out of time. */
bool connection_serve(struct grpc_connection *connection, bool has_events);
/* When it runs out of time; NEVER while it waits for a call of ours. */
int64_t connection_due(const struct grpc_connection *connection);
/* When one of its calls is to be cancelled, by the client's own timeout; or NEVER. */
int64_t connection_next_deadline(const struct grpc_connection *connection);

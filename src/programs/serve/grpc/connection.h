// SPDX-License-Identifier: MIT
/* gRPC's framing over one HTTP/2 connection. One thread serves them all, and never waits here. */
#pragma once

#include <poll.h>

#include "programs/serve/grpc/call.h"

struct grpc_connection;

/* Makes a connection that owns the socket. Returns NULL if memory ran out. */
struct grpc_connection *connection_open(struct grpc_server *server, int fd, const char *peer);
void connection_close(struct grpc_connection *connection);

struct pollfd connection_poll(const struct grpc_connection *connection);
/* Reads and writes what it can without waiting. False once the connection is over or overdue. */
bool connection_serve(struct grpc_connection *connection, bool has_events);
/* Returns when the connection times out, or NEVER while it waits for a call of ours. */
int64_t connection_due(const struct grpc_connection *connection);
/* Returns that time, or an earlier one at which the client's own timeout cancels a call. */
int64_t connection_next_turn(const struct grpc_connection *connection);

// SPDX-License-Identifier: MIT
/*
 * Limits on connections. libmicrohttpd only ends one that is silent, so a client that sends a
 * byte now and then could keep its place for ever, and a few such could take every place.
 */
#pragma once

#include <stdint.h>

enum {
	MAX_CONNECTIONS = 64,
	CONNECTION_ROOM = 4 * MAX_CONNECTIONS, /* with those that are on their way out */
	IDLE_SECONDS = 120,
};

enum phase {
	PHASE_IDLE, /* between two requests */
	PHASE_RECEIVING,
	PHASE_WORKING, /* the server's turn, which has limits of its own */
	PHASE_SENDING,
};

struct connection;

/*
 * Begins to track a socket, and may return NULL. If there are too many connections, it cuts off the
 * one that has kept us waiting longest.
 */
struct connection *connection_add(int socket);
/* Cuts off the connection that has kept us waiting longest, for when descriptors run out. */
void connections_make_room(void);
/* These two note a connection's new phase and its end. Both accept NULL. */
void connection_enter(struct connection *connection, enum phase phase);
void connection_remove(struct connection *connection);
/* Cuts off the connections that have stayed too long in one phase. */
void connections_sweep(int64_t now);

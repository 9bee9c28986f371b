// SPDX-License-Identifier: MIT
/* What a front and a holder send each other: packets of one byte of type, and a body. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

/*
 * The holder's version, a NUL, and the revision of struct operation. A command line needs only the
 * same version, so `resserve stop` also reaches a holder of another revision.
 */
#define HOLDER_BUILD RMTOOL_VERSION "\0r2"

enum packet_type {
	PACKET_COMMAND = 'Q', /* strings: version, command, then each option's name and value */
	PACKET_OPERATION = 'O', /* a struct operation */
	PACKET_GREETING = 'H', /* HOLDER_BUILD; every version sends it first */
	PACKET_ALIVE = 'A', /* the deadline starts again */
	PACKET_PATIENCE = 'P', /* the next step may take as long as a GPU's start */
	PACKET_REMARK = 'S', /* a line for the user */
	PACKET_PROGRESS = 'G', /* a line that replaces the previous one */
	PACKET_BYTES = 'B', /* bytes for the command's output file */
	PACKET_RESULT = 'R', /* a piece of a command's encoded rows, or of an operation's result */
	PACKET_DONE = 'D', /* a struct outcome */
};

enum request_flags {
	REQUEST_TRACED = 1, /* the holder sends a remark for each driver call */
	REQUEST_ALLOWS_UNTESTED_DRIVER = 2,
};

enum {
	PACKET_MAX_BODY = 65536
};

struct packet {
	uint8_t type;
	size_t size;
	int fd; /* a descriptor that came with the packet, or -1 */
	char body[PACKET_MAX_BODY + 1]; /* with a NUL after it */
};

struct outcome {
	struct rmt_error error; /* of the whole request */
	enum rmt_status worst; /* of its complaints */
};

/* Makes an outcome that came as bytes safe to use: known statuses, and one plain line of text. */
void outcome_make_valid(struct outcome *outcome);

/* Returns whether a greeting or an operation starts with HOLDER_BUILD. */
bool packet_is_of_this_build(const struct packet *packet);
/* Sends one packet, with `fd` unless that is -1. `flags` are those of send(). */
bool wire_send(int socket, enum packet_type type, const void *body, size_t size, int fd, int flags);
/* Sends the bytes in as many packets as they need. */
bool wire_send_all(int socket, enum packet_type type, const void *bytes, size_t size);
/* Waits for a packet. Gives RMT_ERR_TIMEOUT at `until`, or RMT_ERR_FAILED if the peer has gone. */
enum rmt_status wire_receive(int socket, struct packet *packet, int64_t until);
/* Returns whether the peer runs as this process's user. */
bool wire_peer_is_own_user(int socket);
/* Returns the peer's pid, or 0 if it is outside this process's PID namespace. */
int wire_peer_pid(int socket);

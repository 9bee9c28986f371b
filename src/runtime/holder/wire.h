// SPDX-License-Identifier: MIT
/* What a command and a holder say to each other: packets of one byte of type, and a body. */
#pragma once

#include "lib/base/error.h"
#include "runtime/report/report.h"

/* A greeting is the same in every version, and both ends check the version in it. */
enum packet_type {
	PACKET_REQUEST = 'Q', /* strings: version, command, then each option's name and value */
	PACKET_GREETING = 'H', /* the holder's version */
	PACKET_ALIVE = 'A', /* the deadline starts again */
	PACKET_PATIENCE = 'P', /* the next step may take as long as a GPU's start */
	PACKET_REMARK = 'S',
	PACKET_PROGRESS = 'G',
	PACKET_BYTES = 'B', /* for the command's output file */
	PACKET_ROWS = 'R', /* a piece of what wire_encode_rows() gives */
	PACKET_DONE = 'D', /* a struct outcome */
};

enum {
	PACKET_MAX_BODY = 65536
};

struct packet {
	uint8_t type;
	size_t size;
	int fd; /* one that came with it, or -1 */
	char body[PACKET_MAX_BODY + 1]; /* with a NUL after it */
};

struct outcome {
	struct rmt_error error; /* of the whole command */
	enum rmt_status worst; /* of its complaints */
};

/* For one that came as bytes: leaves only known statuses, and a message of one plain line. */
void outcome_make_valid(struct outcome *outcome);

/* `fd` goes along unless it is -1. `flags` are those of send(). */
bool wire_send(int socket, enum packet_type type, const void *body, size_t size, int fd, int flags);
/* In as many packets as it takes. */
bool wire_send_all(int socket, enum packet_type type, const void *bytes, size_t size);
/* RMT_ERR_TIMEOUT at `until`, and RMT_ERR_FAILED if the other end has gone. */
enum rmt_status wire_receive(int socket, struct packet *packet, int64_t until);
bool wire_peer_is_own_user(int socket);
/* 0 if it is outside our PID namespace. */
int wire_peer_pid(int socket);

void wire_encode_rows(FILE *out, const struct rows *rows);
/* Appends them to a set with the same fields. */
bool wire_decode_rows(const char *bytes, size_t size, struct rows *rows);

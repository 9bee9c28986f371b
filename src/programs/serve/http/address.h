// SPDX-License-Identifier: MIT
/* Where the server listens. */
#pragma once

#include <sys/socket.h>

#include "lib/base/error.h"

enum {
	ADDRESS_TEXT_SIZE = 80
};

struct listen_address {
	char host[64]; /* numeric, with no brackets; empty for every address */
	uint16_t port;
	bool is_loopback;
};

/* Parses HOST:PORT, where HOST is an IP address, localhost, or empty. */
enum rmt_status address_parse(const char *text, struct listen_address *out, struct rmt_error *err);
/* Opens a listener, and stores its address and port in `bound`. A failure names --`option`. */
enum rmt_status address_listen(const struct listen_address *address, const char *option,
			       int *socket_out, char bound[ADDRESS_TEXT_SIZE],
			       struct rmt_error *err);

/* Sets an integer option of a socket. Returns false if that fails. */
bool socket_set_option(int fd, int level, int name, int value);

struct arrival {
	int socket; /* non-blocking, or -1 */
	struct sockaddr_storage peer;
	socklen_t peer_size;
	/* Few descriptors are left for sampling and commands, so another connection should go. */
	bool needs_room;
	int64_t pause; /* before the next accept, since the listener may stay readable */
};

struct arrival address_accept(int listener);
void address_format(const struct sockaddr *address, char out[ADDRESS_TEXT_SIZE]);
/* Whether a Host header names loopback, with or without a port. */
bool host_header_is_loopback(const char *header);

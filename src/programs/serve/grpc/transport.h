// SPDX-License-Identifier: MIT
/* A socket that never blocks, with or without TLS. The only code here that calls GnuTLS. */
#pragma once

#include <gnutls/gnutls.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct transport {
	int fd;
	gnutls_session_t tls; /* NULL without TLS */
	bool is_shaking_hands;
};

enum {
	TRANSPORT_AGAIN = -1,
	TRANSPORT_CLOSED = -2,
};

/* Makes all later transports use TLS. The certificate and the key are PEM texts. */
enum rmt_status transport_use_tls(const char *certificate, const char *key, struct rmt_error *err);
/* Takes the socket over. Call transport_close() even if this fails. */
bool transport_open(struct transport *transport, int fd);
void transport_close(struct transport *transport);

/* Reads, and does the handshake. Returns a count above 0, TRANSPORT_AGAIN or TRANSPORT_CLOSED. */
ssize_t transport_read(struct transport *transport, void *bytes, size_t size);
/*
 * Writes, with the same results. After TRANSPORT_AGAIN, the next write must be of the same bytes.
 */
ssize_t transport_write(struct transport *transport, const void *bytes, size_t size);
/* Returns the events for which to poll the socket. */
short transport_events(const struct transport *transport, bool wants_to_write);

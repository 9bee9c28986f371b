// SPDX-License-Identifier: MIT
#include "programs/serve/grpc/transport.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "programs/serve/http/access.h"

static gnutls_certificate_credentials_t identity;

static gnutls_datum_t datum(const char *text)
{
	return (gnutls_datum_t){ (unsigned char *)text, strlen(text) };
}

enum rmt_status transport_use_tls(const char *certificate, const char *key, struct rmt_error *err)
{
	gnutls_datum_t chain = datum(certificate);
	gnutls_datum_t secret = datum(key);
	int code = gnutls_certificate_allocate_credentials(&identity);
	if (code >= 0)
		code = gnutls_certificate_set_x509_key_mem(identity, &chain, &secret,
							   GNUTLS_X509_FMT_PEM);
	if (code < 0)
		return fail(err, RMT_ERR_ARGUMENT, "cannot use --tls-cert and --tls-key: %s",
			    gnutls_strerror(code));
	return RMT_OK;
}

bool transport_open(struct transport *transport, int fd)
{
	gnutls_datum_t protocol = datum("h2");
	*transport = (struct transport){ .fd = fd, .is_shaking_hands = identity != NULL };
	if (!identity)
		return true;
	if (gnutls_init(&transport->tls, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0) {
		transport->tls = NULL;
		return false;
	}
	gnutls_transport_set_int(transport->tls, fd);
	return gnutls_priority_set_direct(transport->tls, TLS_PRIORITIES, NULL) >= 0 &&
	       gnutls_credentials_set(transport->tls, GNUTLS_CRD_CERTIFICATE, identity) >= 0 &&
	       gnutls_alpn_set_protocols(transport->tls, &protocol, 1, GNUTLS_ALPN_MANDATORY) >= 0;
}

void transport_close(struct transport *transport)
{
	if (transport->tls)
		gnutls_deinit(transport->tls);
	close(transport->fd);
}

static ssize_t plain_result(ssize_t count)
{
	if (count > 0)
		return count;
	return count < 0 && (errno == EAGAIN || errno == EINTR) ? TRANSPORT_AGAIN
								: TRANSPORT_CLOSED;
}

static ssize_t tls_result(ssize_t count)
{
	if (count > 0)
		return count;
	return count == GNUTLS_E_AGAIN || count == GNUTLS_E_INTERRUPTED ? TRANSPORT_AGAIN
									: TRANSPORT_CLOSED;
}

ssize_t transport_read(struct transport *transport, void *bytes, size_t size)
{
	if (!transport->tls)
		return plain_result(recv(transport->fd, bytes, size, 0));
	int code = transport->is_shaking_hands ? gnutls_handshake(transport->tls) : 0;
	transport->is_shaking_hands = code < 0;
	return tls_result(code < 0 ? code : gnutls_record_recv(transport->tls, bytes, size));
}

ssize_t transport_write(struct transport *transport, const void *bytes, size_t size)
{
	if (!transport->tls)
		return plain_result(send(transport->fd, bytes, size, MSG_NOSIGNAL));
	if (transport->is_shaking_hands)
		return TRANSPORT_AGAIN;
	return tls_result(gnutls_record_send(transport->tls, bytes, size));
}

short transport_events(const struct transport *transport, bool wants_to_write)
{
	if (transport->is_shaking_hands)
		return gnutls_record_get_direction(transport->tls) ? POLLOUT : POLLIN;
	return wants_to_write ? POLLIN | POLLOUT : POLLIN;
}

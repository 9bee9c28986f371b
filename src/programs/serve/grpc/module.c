// SPDX-License-Identifier: MIT
/*
 * The gRPC listener. It stands on nghttp2 and the server's GnuTLS rather than on libgrpc, which
 * has no limit on connections and takes more memory than the whole exporter.
 */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/deadline.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "programs/serve/grpc/connection.h"
#include "programs/serve/grpc/transport.h"
#include "programs/serve/http/connections.h"

#define STOP_CHECK (10 * MILLISECOND)

enum {
	KEEPALIVE_SECONDS = 60,
};

static struct {
	struct grpc_server server;
	int socket;
	char bound[ADDRESS_TEXT_SIZE];
	int64_t next_accept;
	pthread_t thread;
	size_t count;
	struct grpc_connection *connections[MAX_CONNECTIONS];
} listener;

static void drop(size_t position)
{
	connection_close(listener.connections[position]);
	listener.connections[position] = listener.connections[--listener.count];
}

/* The position of the connection that is nearest its time limit; `count` if none has one. */
static size_t first_due(void)
{
	size_t first = listener.count;
	int64_t due = NEVER;
	for (size_t i = 0; i < listener.count; i++) {
		int64_t own = connection_due(listener.connections[i]);
		first = own < due ? i : first;
		due = MIN(due, own);
	}
	return first;
}

static void admit(void)
{
	const struct arrival arrival = address_accept(listener.socket);
	int fd = arrival.socket;
	listener.next_accept = clock_now() + arrival.pause;
	/* Those who do nothing give way, so that they cannot lock anybody out. */
	bool is_full = arrival.needs_room || (fd >= 0 && listener.count == MAX_CONNECTIONS);
	size_t first = is_full ? first_due() : listener.count;
	if (first < listener.count) {
		listener.server.host->note_rebuff(REBUFF_STALLED);
		drop(first);
	}
	if (fd < 0)
		return;
	if (listener.count == MAX_CONNECTIONS) {
		listener.server.host->note_rebuff(REBUFF_BUSY);
		close(fd);
		return;
	}
	char peer[ADDRESS_TEXT_SIZE];
	address_format((const struct sockaddr *)&arrival.peer, peer);
	socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	socket_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	socket_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
	struct grpc_connection *connection = connection_open(&listener.server, fd, peer);
	if (connection)
		listener.connections[listener.count++] = connection;
}

static void take_turn(void)
{
	struct pollfd polls[MAX_CONNECTIONS + 2];
	struct pollfd *arrivals = &polls[listener.count];
	struct pollfd *news = arrivals + 1;
	int64_t now = clock_now();
	bool is_paused = now < listener.next_accept;
	int64_t due = is_paused || listener.server.is_stopping ? now + STOP_CHECK : NEVER;
	for (size_t i = 0; i < listener.count; i++) {
		polls[i] = connection_poll(listener.connections[i]);
		due = MIN(due, connection_next_turn(listener.connections[i]));
	}
	*arrivals = (struct pollfd){ is_paused ? -1 : listener.socket, POLLIN };
	*news = (struct pollfd){ listener.server.wakeup, POLLIN };
	struct timespec patience = clock_timespec(due - now);
	/* It fails once the limit on descriptors is lowered below their count. */
	if (ppoll(polls, listener.count + 2, due == NEVER ? NULL : &patience, NULL) < 0 &&
	    errno == EINVAL) {
		if (listener.count)
			drop(0);
		clock_sleep_until(now + STOP_CHECK);
		return;
	}

	eventfd_t wakeups;
	if (news->revents)
		eventfd_read(news->fd, &wakeups);
	for (size_t i = listener.count; i--;)
		if (!connection_serve(listener.connections[i], polls[i].revents))
			drop(i);
	if (arrivals->revents)
		admit();
}

static void *run(void *unused)
{
	(void)unused;
	while (!listener.server.is_stopping || listener.server.running_calls)
		take_turn();
	/* The last calls' statuses are still to be sent. */
	take_turn();
	while (listener.count)
		drop(0);
	return NULL;
}

static enum rmt_status prepare(const struct serve_host *host, struct rmt_error *err)
{
	const char *text = argument_named(host->options, "grpc").text;
	struct listen_address address;
	struct rmt_error cause;
	if (address_parse(text, &address, &cause))
		return fail(err, RMT_ERR_ARGUMENT, "--grpc: %s", cause.message);
	bool has_token = argument_named(host->options, "token-file").given;
	if (!address.is_loopback && !(host->tls_certificate && has_token))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--grpc: beyond loopback it needs --tls-cert, --tls-key and "
			    "--token-file");
	if (host->tls_certificate && transport_use_tls(host->tls_certificate, host->tls_key, err))
		return RMT_ERR_ARGUMENT;
	listener.server.host = host;
	listener.server.patience = (int64_t)argument_named(host->options, "client-timeout").number;
	listener.server.is_on_loopback = address.is_loopback;
	return address_listen(&address, "grpc", &listener.socket, listener.bound, err);
}

static enum rmt_status start(struct rmt_error *err)
{
	const struct serve_host *host = listener.server.host;
	listener.server.wakeup = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	int errnum = listener.server.wakeup < 0 ? errno : thread_start(&listener.thread, run, NULL);
	if (errnum)
		return fail_errno(err, errnum, "cannot start gRPC");
	host->sayf("gRPC on %s%s", listener.bound, host->tls_certificate ? ", with TLS" : "");
	return RMT_OK;
}

static void stop(int64_t until)
{
	struct timespec limit = clock_timespec(clock_wall() + until - clock_now());
	listener.server.is_stopping = true;
	eventfd_write(listener.server.wakeup, 1);
	pthread_timedjoin_np(listener.thread, NULL, &limit);
}

const struct serve_module serve_module = { prepare, start, stop };

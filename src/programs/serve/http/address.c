// SPDX-License-Identifier: MIT
#include "programs/serve/http/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"

#define SPARE_DESCRIPTORS ((rlim_t)32)
#define PAUSE_AFTER_FAILURE (100 * MILLISECOND)
#define PAUSE_FOR_A_CLOSE (5 * MILLISECOND)

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Returns its size, or 0. */
static socklen_t convert(const char *host, uint16_t port, union socket_address *out)
{
	*out = (union socket_address){ .v6 = { .sin6_family = AF_INET6,
					       .sin6_port = htons(port) } };
	if (inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1)
		return sizeof(out->v6);
	out->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	return inet_pton(AF_INET, host, &out->v4.sin_addr) == 1 ? sizeof(out->v4) : 0;
}

static bool take_host(const char *text, size_t length, struct listen_address *out)
{
	bool has_brackets = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	union socket_address address;
	if (length >= sizeof(out->host))
		return false;
	text_format(out->host, sizeof(out->host), "%.*s", (int)length - 2 * has_brackets,
		    text + has_brackets);
	out->is_loopback = false;
	if (!length)
		return true;
	if (strcasecmp(out->host, "localhost") == 0)
		text_copy(out->host, sizeof(out->host), "127.0.0.1");
	if (!convert(out->host, 0, &address) || has_brackets != (address.any.sa_family == AF_INET6))
		return false;
	out->is_loopback = has_brackets ? IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr)
					: ntohl(address.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
						  IN_LOOPBACKNET;
	return true;
}

enum rmt_status address_parse(const char *text, struct listen_address *out, struct rmt_error *err)
{
	const char *colon = strrchr(text, ':');
	uint64_t port = 0;
	if (!colon || !take_host(text, colon - text, out) ||
	    parse_integer(colon + 1, &port, NULL) || port > UINT16_MAX)
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%.80s' is not an address and port such as 127.0.0.1:9400, [::1]:9400 "
			    "or :9400",
			    text);
	out->port = port;
	return RMT_OK;
}

bool host_header_is_loopback(const char *header)
{
	struct listen_address address;
	const char *colon = strrchr(header, ':');
	bool has_port = colon && !strchr(colon, ']');
	return take_host(header, has_port ? (size_t)(colon - header) : strlen(header), &address) &&
	       address.is_loopback;
}

void address_format(const struct sockaddr *address, char out[ADDRESS_TEXT_SIZE])
{
	char host[64] = "?";
	char port[8] = "?";
	bool is_v6 = address->sa_family == AF_INET6;
	getnameinfo(address, is_v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
		    sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	text_format(out, ADDRESS_TEXT_SIZE, is_v6 ? "[%s]:%s" : "%s:%s", host, port);
}

bool socket_set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

/* Returns the socket, or a negative errno. */
static int listen_on(const char *host, uint16_t port, char bound[ADDRESS_TEXT_SIZE])
{
	union socket_address own;
	socklen_t size = convert(host, port, &own);
	address_format(&own.any, bound);
	int fd = socket(own.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -errno;
	if (!socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) ||
	    (own.any.sa_family == AF_INET6 &&
	     !socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false)) ||
	    bind(fd, &own.any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
	    getsockname(fd, &own.any, &size) != 0) {
		int errnum = errno;
		close(fd);
		return -errnum;
	}
	address_format(&own.any, bound);
	return fd;
}

enum rmt_status address_listen(const struct listen_address *address, const char *option,
			       int *socket_out, char bound[ADDRESS_TEXT_SIZE],
			       struct rmt_error *err)
{
	int fd = listen_on(*address->host ? address->host : "::", address->port, bound);
	if (fd == -EAFNOSUPPORT && !*address->host)
		fd = listen_on("0.0.0.0", address->port, bound);
	if (fd < 0)
		return fail(err, RMT_ERR_FAILED,
			    "cannot listen on %s: %s; choose another with --%s", bound,
			    strerror(-fd), option);
	*socket_out = fd;
	return RMT_OK;
}

/* The kernel hands out the lowest free number, so only those above the newest can be free. */
static bool leaves_too_few(int newest)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return false;
	rlim_t lacking = MIN(limit.rlim_cur / 2, SPARE_DESCRIPTORS);
	for (int fd = newest + 1; lacking && (rlim_t)fd < limit.rlim_cur; fd++)
		lacking -= fcntl(fd, F_GETFD) < 0;
	return lacking > 0;
}

struct arrival address_accept(int listener)
{
	struct arrival arrival = { .peer_size = sizeof(arrival.peer) };
	arrival.socket = accept4(listener, (struct sockaddr *)&arrival.peer, &arrival.peer_size,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (arrival.socket >= 0) {
		arrival.needs_room = leaves_too_few(arrival.socket);
		arrival.pause = arrival.needs_room ? PAUSE_FOR_A_CLOSE : 0;
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		arrival.needs_room = errno == EMFILE || errno == ENFILE;
		arrival.pause = PAUSE_AFTER_FAILURE;
	}
	return arrival;
}

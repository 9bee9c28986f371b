// SPDX-License-Identifier: MIT
#include "programs/serve/http/http.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "programs/serve/http/access.h"
#include "programs/serve/http/rest.h"
#include "programs/serve/metrics/metrics.h"
#include "programs/serve/observations.h"
#include "programs/serve/server.h"

#define HEADER_ROOM (32 * KIB)
#define STACK_SIZE (512 * KIB)

static struct listen_address address;
static char bound[ADDRESS_TEXT_SIZE];
static int listener = -1;

enum MHD_Result http_send(struct http_exchange *exchange, unsigned code, const char *type,
			  struct MHD_Response *response)
{
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (code == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	if (code == MHD_HTTP_SERVICE_UNAVAILABLE)
		MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
	connection_enter(exchange->connection, PHASE_SENDING);
	enum MHD_Result result = MHD_queue_response(exchange->http, code, response);
	MHD_destroy_response(response);
	return result;
}

enum MHD_Result http_send_error(struct http_exchange *exchange, unsigned code,
				const struct rmt_error *error)
{
	return http_send(exchange, code, "application/json", rest_error_response(error));
}

enum MHD_Result http_refuse_method(struct http_exchange *exchange, const char *allowed)
{
	struct rmt_error error;
	error_set(&error, RMT_ERR_ARGUMENT, "%.80s takes only %s", exchange->path, allowed);
	struct MHD_Response *response = rest_error_response(&error);
	if (response)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, allowed);
	return http_send(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "application/json", response);
}

unsigned http_code_of(enum refusal refusal, enum rmt_status status)
{
	if (refusal == REFUSAL_NO_TOKEN)
		return MHD_HTTP_UNAUTHORIZED;
	switch (status) {
	case RMT_ERR_ARGUMENT:
		return MHD_HTTP_BAD_REQUEST;
	case RMT_ERR_NO_PERMISSION:
		return MHD_HTTP_FORBIDDEN;
	case RMT_ERR_NOT_FOUND:
		return MHD_HTTP_NOT_FOUND;
	case RMT_ERR_NOT_SUPPORTED:
		return MHD_HTTP_NOT_IMPLEMENTED;
	case RMT_ERR_BUSY:
	case RMT_ERR_NO_DRIVER:
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	case RMT_ERR_TIMEOUT:
		return MHD_HTTP_GATEWAY_TIMEOUT;
	default:
		return MHD_HTTP_INTERNAL_SERVER_ERROR;
	}
}

static enum MHD_Result answer_health(struct http_exchange *exchange)
{
	static char text[] = "ok\n";
	struct rmt_error error;
	bool is_fresh = observations_are_fresh(observations_lock());
	observations_unlock();
	if (is_fresh)
		return http_send(exchange, MHD_HTTP_OK, "text/plain",
				 MHD_create_response_from_buffer(strlen(text), text,
								 MHD_RESPMEM_PERSISTENT));
	error_set(&error, RMT_ERR_BUSY, "sampling has stalled");
	return http_send_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, &error);
}

static enum MHD_Result answer_metrics(struct http_exchange *exchange)
{
	struct rmt_error error;
	struct body body;
	enum refusal refusal = access_check(&exchange->caller, MAY_SCRAPE, &error);
	if (refusal || metrics_render(&body, &error))
		return http_send_error(exchange, http_code_of(refusal, error.status), &error);
	struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
		body.size, body.bytes, metrics_free);
	if (!response)
		metrics_free(body.bytes);
	return http_send(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
			 response);
}

static enum MHD_Result answer_openapi(struct http_exchange *exchange)
{
	struct rmt_error error;
	enum refusal refusal = access_check(&exchange->caller, MAY_READ, &error);
	if (refusal)
		return http_send_error(exchange, http_code_of(refusal, error.status), &error);
	return http_send(exchange, MHD_HTTP_OK, "application/json",
			 rest_response_of(openapi_write, NULL));
}

static enum MHD_Result route(struct http_exchange *exchange)
{
	static const struct {
		const char *path;
		enum MHD_Result (*answer)(struct http_exchange *exchange);
	} pages[] = {
		{ "/metrics", answer_metrics },
		{ "/healthz", answer_health },
		{ "/openapi.json", answer_openapi },
	};
	struct rmt_error error;
	for (size_t i = 0; i < COUNT(pages); i++)
		if (strcmp(exchange->path, pages[i].path) == 0)
			return exchange->is_get ? pages[i].answer(exchange)
						: http_refuse_method(exchange, "GET, HEAD");
	if (text_starts_with(exchange->path, REST_PREFIX))
		return rest_answer(exchange);
	error_set(&error, RMT_ERR_NOT_FOUND,
		  "no such page; there are /metrics, /healthz, /openapi.json and /v1/NOUN/VERB");
	return http_send_error(exchange, MHD_HTTP_NOT_FOUND, &error);
}

static const char *header(const struct http_exchange *exchange, const char *name)
{
	return MHD_lookup_connection_value(exchange->http, MHD_HEADER_KIND, name);
}

/*
 * A web page can make a browser call loopback, and can read the answer if the page's own name is
 * pointed there. Under TLS, the certificate rules the second out.
 */
static enum rmt_status check_browser(const struct http_exchange *exchange, struct rmt_error *err)
{
	const char *host = header(exchange, MHD_HTTP_HEADER_HOST);
	const char *site = header(exchange, "Sec-Fetch-Site");
	if (header(exchange, "Origin") || (site && strcmp(site, "none") != 0))
		return fail(err, RMT_ERR_NO_PERMISSION, "web pages may not call this server");
	if (address.is_loopback && !exchange->caller.is_encrypted && host &&
	    !host_header_is_loopback(host))
		return fail(err, RMT_ERR_NO_PERMISSION,
			    "on loopback, the Host header must be localhost or a loopback address");
	return RMT_OK;
}

/* Answering before the body has come makes the library drop it, and close the connection. */
static enum MHD_Result inspect_head(struct http_exchange *exchange, const char *method)
{
	struct rmt_error error;
	const char *length = header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
	if (check_browser(exchange, &error)) {
		rebuff_note(REBUFF_FORBIDDEN);
		return http_send_error(exchange, MHD_HTTP_FORBIDDEN, &error);
	}
	exchange->is_post = strcmp(method, "POST") == 0;
	exchange->is_get = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
	if (length && strtoull(length, NULL, 10) > REMOTE_MAX_BODY) {
		rebuff_note(REBUFF_TOO_LARGE);
		error_set(&error, RMT_ERR_ARGUMENT, "a body may have at most %d bytes",
			  REMOTE_MAX_BODY);
		return http_send_error(exchange, 413, &error);
	}
	return MHD_YES;
}

/* A body in chunks states no size, and no answer can be given in the middle of it. */
static enum MHD_Result take_body(struct http_exchange *exchange, const char *bytes, size_t size)
{
	if (size > REMOTE_MAX_BODY - exchange->body_size) {
		rebuff_note(REBUFF_TOO_LARGE);
		return MHD_NO;
	}
	*(char *)mempcpy(exchange->body + exchange->body_size, bytes, size) = '\0';
	exchange->body_size += size;
	return MHD_YES;
}

static struct connection *connection_of(struct MHD_Connection *http)
{
	return MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static enum MHD_Result on_request(void *unused, struct MHD_Connection *http, const char *path,
				  const char *method, const char *version, const char *bytes,
				  size_t *size, void **context)
{
	(void)unused, (void)version;
	struct http_exchange *exchange = *context;
	if (exchange && *size) {
		size_t taken = *size;
		*size = 0;
		return take_body(exchange, bytes, taken);
	}
	if (exchange) {
		connection_enter(exchange->connection, PHASE_WORKING);
		return route(exchange);
	}
	*context = exchange = malloc(sizeof(*exchange) + REMOTE_MAX_BODY + 1);
	if (!exchange)
		return MHD_NO;
	*exchange = (struct http_exchange){ http, connection_of(http), path };
	exchange->caller = (struct remote_caller){
		.transport = "http",
		.peer = exchange->peer,
		.authorization = header(exchange, MHD_HTTP_HEADER_AUTHORIZATION),
		.is_on_loopback = address.is_loopback,
		.is_encrypted = credentials.tls_key != NULL,
	};
	return inspect_head(exchange, method);
}

static void *on_first_line(void *unused, const char *target, struct MHD_Connection *http)
{
	(void)unused, (void)target;
	connection_enter(connection_of(http), PHASE_RECEIVING);
	return NULL;
}

static void on_completion(void *unused, struct MHD_Connection *http, void **context,
			  enum MHD_RequestTerminationCode code)
{
	(void)unused, (void)code;
	connection_enter(connection_of(http), PHASE_IDLE);
	free(*context);
	*context = NULL;
}

static void on_connection(void *unused, struct MHD_Connection *http, void **context,
			  enum MHD_ConnectionNotificationCode code)
{
	(void)unused;
	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		*context = connection_add(
			MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
	else
		connection_remove(*context);
}

/* libmicrohttpd's own loop would take every descriptor, and then spin on the failing accept(). */
static void *admit(void *daemon)
{
	while (!server.is_stopping) {
		poll(&(struct pollfd){ listener, POLLIN }, 1, -1);
		const struct arrival arrival = address_accept(listener);
		if (arrival.needs_room)
			connections_make_room();
		if (arrival.socket >= 0)
			MHD_add_connection(daemon, arrival.socket,
					   (const struct sockaddr *)&arrival.peer,
					   arrival.peer_size);
		if (arrival.pause)
			clock_sleep_until(clock_now() + arrival.pause);
	}
	return NULL;
}

enum rmt_status http_listen(struct rmt_error *err)
{
	struct rmt_error cause;
	if (address_parse(server_argument("listen").text, &address, &cause))
		return fail(err, RMT_ERR_ARGUMENT, "--listen: %s", cause.message);
	if (!address.is_loopback && credentials.read_token && !credentials.tls_key)
		return fail(err, RMT_ERR_ARGUMENT,
			    "beyond loopback, a token would be sent in the clear; add --tls-cert "
			    "and --tls-key");
	return address_listen(&address, "listen", &listener, bound, err);
}

enum rmt_status http_start(struct rmt_error *err)
{
	static char tls_priorities[] = TLS_PRIORITIES;
	bool has_tls = credentials.tls_key != NULL;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_CONNECTION_LIMIT, CONNECTION_ROOM },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_ROOM },
		{ MHD_OPTION_THREAD_STACK_SIZE, STACK_SIZE },
		{ has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
		  credentials.tls_certificate },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, credentials.tls_key },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, tls_priorities },
		{ MHD_OPTION_END },
	};
	unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
			 MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC | (has_tls ? MHD_USE_TLS : 0);
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	struct MHD_Daemon *daemon = MHD_start_daemon(
		flags, 0, NULL, NULL, on_request, NULL, MHD_OPTION_NOTIFY_CONNECTION, on_connection,
		NULL, MHD_OPTION_URI_LOG_CALLBACK, on_first_line, NULL, MHD_OPTION_NOTIFY_COMPLETED,
		on_completion, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!daemon && has_tls)
		return fail(err, RMT_ERR_ARGUMENT,
			    "cannot serve TLS; check that the key is the certificate's, and has no "
			    "passphrase");
	pthread_t thread;
	if (!daemon || thread_start(&thread, admit, daemon))
		return fail(err, RMT_ERR_FAILED, "cannot start the HTTP server");
	credentials_warn_of_exposure();
	bool has_token = credentials.read_token || credentials.write_token;
	if (!address.is_loopback && !(has_tls && has_token))
		say("without TLS and a token, this address serves only /metrics and /healthz");
	sayf("listening on %s://%s", has_tls ? "https" : "http", bound);
	return RMT_OK;
}

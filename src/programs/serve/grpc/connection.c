// SPDX-License-Identifier: MIT
#include "programs/serve/grpc/connection.h"

#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/deadline.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/grpc/schema.h"
#include "programs/serve/grpc/transport.h"
#include "programs/serve/http/connections.h"

#define IDLE_LIMIT (IDLE_SECONDS * SECOND)

enum {
	MAX_EXCHANGES = 16,
	MAX_HEADER_BYTES = 8192,
	HEADER_OVERHEAD = 32, /* as HTTP/2 counts each field */
	/* The largest TLS record, so that none stays behind in GnuTLS, unseen by poll(). */
	READ_SIZE = 16384,
};

/* An HTTP/2 stream. */
struct http2_stream {
	struct grpc_call *call; /* NULL if the slot is free */
	int32_t id;
	size_t header_bytes;
	bool is_post, is_grpc;
	bool is_answered; /* nothing more of the request is wanted */
	bool has_headers; /* those of the response were submitted, or the stream was reset */
	int64_t due; /* for the client to go on */
	int64_t deadline; /* the client's own */
};

struct grpc_connection {
	struct grpc_server *server;
	struct transport transport;
	nghttp2_session *session;
	char peer[ADDRESS_TEXT_SIZE];
	struct http2_stream exchanges[MAX_EXCHANGES];
	int64_t idle_due;
	bool is_write_blocked, was_used;
};

static nghttp2_nv header(const char *name, const char *value)
{
	return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value) };
}

struct status_fields {
	char code[sizeof("16")];
	char message[3 * sizeof(struct rmt_error)];
};

/* Returns how many of the two `fields` it has filled. They point into `text`. */
static size_t spell_status(const struct grpc_call *call, struct status_fields *text,
			   nghttp2_nv *fields)
{
	text_format(text->code, sizeof(text->code), "%d", call->status);
	*text->message = '\0';
	for (const char *next = call->message; *next; next++) {
		unsigned char byte = *next;
		if (byte < ' ' || byte > '~' || byte == '%' || (byte == ' ' && !next[1]))
			text_append(text->message, sizeof(text->message), "%%%02X", byte);
		else
			text_append(text->message, sizeof(text->message), "%c", byte);
	}
	fields[0] = header("grpc-status", text->code);
	fields[1] = header("grpc-message", text->message);
	return *text->message ? 2 : 1;
}

static ssize_t provide_replies(nghttp2_session *session, int32_t id, uint8_t *bytes, size_t size,
			       uint32_t *flags, nghttp2_data_source *source, void *context)
{
	(void)context;
	struct http2_stream *exchange = source->ptr;
	bool is_last;
	size = call_take(exchange->call, bytes, size, &is_last);
	if (!is_last && !size)
		return NGHTTP2_ERR_DEFERRED;
	if (!call_has_news(exchange->call))
		exchange->due = NEVER;
	if (!is_last)
		return (ssize_t)size;
	*flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
	struct status_fields text;
	nghttp2_nv trailers[2];
	size_t count = spell_status(exchange->call, &text, trailers);
	return nghttp2_submit_trailer(session, id, trailers, count) ? NGHTTP2_ERR_CALLBACK_FAILURE
								    : (ssize_t)size;
}

/* A client may try a call again only if its status came alone, with no headers before it. */
static void send_headers(nghttp2_session *session, struct http2_stream *exchange)
{
	const nghttp2_data_provider replies = { { .ptr = exchange }, provide_replies };
	nghttp2_nv fields[5] = { header(":status", "200"),
				 header("content-type", "application/grpc"),
				 header("grpc-accept-encoding", "identity") };
	struct status_fields text;
	bool is_status_alone = false;
	size_t count = 3;
	call_take(exchange->call, NULL, 0, &is_status_alone);
	if (is_status_alone)
		count += spell_status(exchange->call, &text, fields + count);
	exchange->has_headers = true;
	nghttp2_submit_response(session, exchange->id, fields, count,
				is_status_alone ? NULL : &replies);
}

/* With a `refusal`, the request was too large and the call never runs. */
static void answer(nghttp2_session *session, struct http2_stream *exchange, const char *refusal)
{
	if (exchange->is_answered || clock_now() >= exchange->deadline)
		return;
	exchange->is_answered = true;
	if (!refusal && !(exchange->is_post && exchange->is_grpc)) {
		const nghttp2_nv fields[] = { header(":status", exchange->is_post ? "415" : "405"),
					      header("allow", "POST") };
		exchange->has_headers = true;
		nghttp2_submit_response(session, exchange->id, fields, COUNT(fields), NULL);
		return;
	}
	exchange->due = NEVER;
	if (refusal) {
		exchange->call->server->host->note_rebuff(REBUFF_TOO_LARGE);
		call_finish(exchange->call, GRPC_RESOURCE_EXHAUSTED, refusal);
	} else {
		call_start(exchange->call);
	}
}

/* As in "1500m": up to eight digits and a unit. NEVER for anything else. */
static int64_t deadline_of(const char *timeout)
{
	static const char units[] = "numSMH";
	static const int64_t spans[] = { 1, MICROSECOND, MILLISECOND, SECOND, 60 * SECOND, HOUR };
	size_t digits = strspn(timeout, "0123456789");
	const char *unit = strlen(timeout) == digits + 1 ? strchr(units, timeout[digits]) : NULL;
	int64_t deadline = NEVER;
	if (!unit || !digits || digits > 8 ||
	    __builtin_mul_overflow(strtoll(timeout, NULL, 10), spans[unit - units], &deadline) ||
	    __builtin_add_overflow(deadline, clock_now(), &deadline))
		return NEVER;
	return deadline;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct grpc_connection *connection = context;
	if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	for (size_t i = 0; i < MAX_EXCHANGES; i++) {
		struct http2_stream *exchange = &connection->exchanges[i];
		if (exchange->call)
			continue;
		*exchange = (struct http2_stream){
			.call = call_new(connection->server, connection->peer),
			.id = frame->hd.stream_id,
			.due = clock_now() + connection->server->patience,
			.deadline = NEVER,
		};
		if (exchange->call)
			return nghttp2_session_set_stream_user_data(session, exchange->id,
								    exchange);
	}
	/* A client may begin more before it has seen our settings. This makes it try again. */
	nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
				  NGHTTP2_REFUSED_STREAM);
	return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
		     void *context)
{
	(void)flags;
	(void)context;
	struct http2_stream *exchange =
		nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
	if (!exchange || exchange->is_answered)
		return 0;
	exchange->header_bytes += name_size + value_size + HEADER_OVERHEAD;
	if (exchange->header_bytes > MAX_HEADER_BYTES)
		return 0;
	/* nghttp2 ends both with a NUL. */
	const char *key = (const char *)name;
	const char *text = (const char *)value;
	if (strcmp(key, "content-type") == 0)
		exchange->is_grpc = strcmp(text, "application/grpc") == 0 ||
				    strcmp(text, "application/grpc+proto") == 0;
	else if (strcmp(key, ":method") == 0)
		exchange->is_post = strcmp(text, "POST") == 0;
	else if (strcmp(key, "grpc-timeout") == 0)
		exchange->deadline = deadline_of(text);
	else if (strcmp(key, "grpc-encoding") == 0)
		exchange->call->names_a_compression = strcmp(text, "identity") != 0;
	else if (strcmp(key, ":path") == 0)
		exchange->call->command =
			schema_find_method(exchange->call->server->host->commands, text);
	else if (strcmp(key, "authorization") == 0 && !exchange->call->authorization)
		exchange->call->authorization = strdup(text);
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
		   size_t size, void *context)
{
	(void)flags;
	(void)context;
	struct http2_stream *exchange = nghttp2_session_get_stream_user_data(session, id);
	if (!exchange || exchange->is_answered)
		return 0;
	if (exchange->call->request.size + size > FRAME_HEADER_SIZE + REMOTE_MAX_BODY)
		answer(session, exchange, "the request is too large");
	else
		pb_append(&exchange->call->request, bytes, size);
	return 0;
}

/* An unknown method is answered at once: it may be a stream that never ends, as reflection is. */
static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	(void)context;
	struct http2_stream *exchange =
		nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
	if (!exchange || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;
	if (exchange->header_bytes > MAX_HEADER_BYTES)
		answer(session, exchange, "the metadata is too large");
	else if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) || !exchange->call->command)
		answer(session, exchange, NULL);
	return 0;
}

/* After an early refusal, this tells the client to stop sending. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	(void)context;
	if (frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
	    nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
		nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
					  NGHTTP2_NO_ERROR);
	return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
	(void)code;
	struct grpc_connection *connection = context;
	struct http2_stream *exchange = nghttp2_session_get_stream_user_data(session, id);
	if (!exchange)
		return 0;
	if (exchange->is_answered) {
		connection->idle_due = clock_now() + IDLE_LIMIT;
		connection->was_used = true;
	}
	call_abandon(exchange->call);
	exchange->call = NULL;
	return 0;
}

static ssize_t on_send(nghttp2_session *session, const uint8_t *bytes, size_t size, int flags,
		       void *context)
{
	(void)session;
	(void)flags;
	struct grpc_connection *connection = context;
	ssize_t count = transport_write(&connection->transport, bytes, size);
	connection->is_write_blocked = count == TRANSPORT_AGAIN;
	if (count < 0)
		return count == TRANSPORT_AGAIN ? NGHTTP2_ERR_WOULDBLOCK
						: NGHTTP2_ERR_CALLBACK_FAILURE;
	return count;
}

static bool begin_session(struct grpc_connection *connection)
{
	static const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_EXCHANGES },
		{ NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, MAX_HEADER_BYTES },
	};
	nghttp2_session_callbacks *callbacks;
	if (nghttp2_session_callbacks_new(&callbacks))
		return false;
	nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	if (nghttp2_session_server_new(&connection->session, callbacks, connection))
		connection->session = NULL;
	nghttp2_session_callbacks_del(callbacks);
	return connection->session &&
	       !nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, settings,
					COUNT(settings));
}

struct grpc_connection *connection_open(struct grpc_server *server, int fd, const char *peer)
{
	struct transport transport;
	struct grpc_connection *connection =
		transport_open(&transport, fd) ? calloc(1, sizeof(*connection)) : NULL;
	if (!connection) {
		transport_close(&transport);
		return NULL;
	}
	connection->server = server;
	connection->transport = transport;
	connection->idle_due = clock_now() + server->patience;
	text_copy(connection->peer, sizeof(connection->peer), peer);
	if (begin_session(connection))
		return connection;
	connection_close(connection);
	return NULL;
}

void connection_close(struct grpc_connection *connection)
{
	/* This lets the client repeat a call that crossed the close. */
	if (connection->session &&
	    !nghttp2_session_terminate_session(connection->session, NGHTTP2_NO_ERROR))
		nghttp2_session_send(connection->session);
	nghttp2_session_del(connection->session);
	for (size_t i = 0; i < MAX_EXCHANGES; i++)
		if (connection->exchanges[i].call)
			call_abandon(connection->exchanges[i].call);
	transport_close(&connection->transport);
	free(connection);
}

struct pollfd connection_poll(const struct grpc_connection *connection)
{
	return (struct pollfd){ connection->transport.fd,
				transport_events(&connection->transport,
						 connection->is_write_blocked) };
}

int64_t connection_due(const struct grpc_connection *connection)
{
	int64_t due = NEVER;
	bool is_working = false;
	for (size_t i = 0; i < MAX_EXCHANGES; i++) {
		const struct http2_stream *exchange = &connection->exchanges[i];
		if (exchange->call) {
			due = MIN(due, exchange->due);
			is_working |= exchange->is_answered;
		}
	}
	return is_working ? due : MIN(due, connection->idle_due);
}

int64_t connection_next_turn(const struct grpc_connection *connection)
{
	int64_t next = connection_due(connection);
	for (size_t i = 0; i < MAX_EXCHANGES; i++)
		if (connection->exchanges[i].call)
			next = MIN(next, connection->exchanges[i].deadline);
	return next;
}

/* One read a turn, so that no client can keep the others waiting. */
static bool receive(struct grpc_connection *connection)
{
	uint8_t bytes[READ_SIZE];
	ssize_t count = transport_read(&connection->transport, bytes, sizeof(bytes));
	if (count < 0)
		return count == TRANSPORT_AGAIN;
	return nghttp2_session_mem_recv(connection->session, bytes, count) >= 0;
}

static void advance(nghttp2_session *session, struct http2_stream *exchange)
{
	if (clock_now() >= exchange->deadline) {
		exchange->deadline = NEVER;
		exchange->is_answered = exchange->has_headers = true;
		nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, exchange->id, NGHTTP2_CANCEL);
	} else if (call_has_news(exchange->call)) {
		if (exchange->has_headers)
			nghttp2_session_resume_data(session, exchange->id);
		else
			send_headers(session, exchange);
	}
}

bool connection_serve(struct grpc_connection *connection, bool has_events)
{
	nghttp2_session *session = connection->session;
	if (has_events && !receive(connection))
		return false;
	for (size_t i = 0; i < MAX_EXCHANGES; i++)
		if (connection->exchanges[i].call)
			advance(session, &connection->exchanges[i]);
	if (nghttp2_session_send(session))
		return false;
	int64_t now = clock_now();
	for (size_t i = 0; i < MAX_EXCHANGES; i++) {
		struct http2_stream *exchange = &connection->exchanges[i];
		if (exchange->call && exchange->due == NEVER && call_has_news(exchange->call))
			exchange->due = now + connection->server->patience;
	}
	int64_t due = connection_due(connection);
	if (now >= due && !(connection->was_used && due == connection->idle_due))
		connection->server->host->note_rebuff(REBUFF_STALLED);
	return now < due &&
	       (nghttp2_session_want_read(session) || nghttp2_session_want_write(session));
}

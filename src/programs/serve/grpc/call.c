// SPDX-License-Identifier: MIT
#include "programs/serve/grpc/call.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "programs/serve/grpc/messages.h"
#include "programs/serve/grpc/schema.h"

#define CANCEL_CHECK (200 * MILLISECOND)
#define STREAM_BACKLOG MIB

enum {
	/* The server's own limits refuse far sooner; this one bounds the threads that ask. */
	MAX_RUNNING_CALLS = 64
};

struct grpc_call *call_new(struct grpc_server *server, const char *peer)
{
	struct grpc_call *call = malloc(sizeof(*call));
	if (!call)
		return NULL;
	*call = (struct grpc_call){ .server = server,
				    .owners = 1,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	text_copy(call->peer, sizeof(call->peer), peer);
	return call;
}

static void release(struct grpc_call *call)
{
	if (--call->owners)
		return;
	free(call->authorization);
	pb_free(&call->request);
	pb_free(&call->unsent);
	free(call);
}

void call_abandon(struct grpc_call *call)
{
	call->is_abandoned = true;
	release(call);
}

void call_finish(struct grpc_call *call, enum grpc_status status, const char *message)
{
	pthread_mutex_lock(&call->lock);
	if (!call->is_finished) {
		call->status = status;
		text_copy(call->message, sizeof(call->message), message);
	}
	call->is_finished = true;
	pthread_mutex_unlock(&call->lock);
	eventfd_write(call->server->wakeup, 1);
}

size_t call_take(struct grpc_call *call, uint8_t *bytes, size_t size, bool *is_last)
{
	pthread_mutex_lock(&call->lock);
	size = MIN(size, call->unsent.size);
	if (size)
		memcpy(bytes, call->unsent.bytes, size);
	pb_discard(&call->unsent, size);
	*is_last = call->is_finished && !call->unsent.size;
	pthread_mutex_unlock(&call->lock);
	return size;
}

bool call_has_news(struct grpc_call *call)
{
	pthread_mutex_lock(&call->lock);
	bool has_news = call->is_finished || call->unsent.size;
	pthread_mutex_unlock(&call->lock);
	return has_news;
}

/* Finishes the call if it fails. */
static bool send_reply(struct grpc_call *call, const struct remote_reply *reply)
{
	struct pb_buffer frame = { 0 };
	pb_append(&frame, (uint8_t[FRAME_HEADER_SIZE]){ 0 }, FRAME_HEADER_SIZE);
	reply_encode(reply, &frame);
	pthread_mutex_lock(&call->lock);
	bool is_behind = call->unsent.size > STREAM_BACKLOG;
	if (!frame.out_of_memory && !is_behind) {
		uint32_t length = htobe32(frame.size - FRAME_HEADER_SIZE);
		memcpy(frame.bytes + 1, &length, sizeof(length));
		pb_append(&call->unsent, frame.bytes, frame.size);
	}
	bool has_failed = is_behind || frame.out_of_memory || call->unsent.out_of_memory;
	pthread_mutex_unlock(&call->lock);
	pb_free(&frame);
	if (has_failed)
		call_finish(call, GRPC_RESOURCE_EXHAUSTED,
			    is_behind ? "the samples are not being read; ask for fewer"
				      : "the server is out of memory");
	eventfd_write(call->server->wakeup, 1);
	return !has_failed;
}

static enum grpc_status status_of(const struct remote_reply *reply)
{
	static const enum grpc_status refusals[] = {
		[REFUSAL_NO_TOKEN] = GRPC_UNAUTHENTICATED,
		[REFUSAL_FORBIDDEN] = GRPC_PERMISSION_DENIED,
		[REFUSAL_NO_COMMAND] = GRPC_UNIMPLEMENTED,
		[REFUSAL_BUSY] = GRPC_RESOURCE_EXHAUSTED,
	};
	if (reply->refusal)
		return refusals[reply->refusal];
	switch (reply->error.status) {
	case RMT_OK:
		return GRPC_OK;
	case RMT_ERR_FAILED:
		return GRPC_UNKNOWN;
	case RMT_ERR_ARGUMENT:
		return GRPC_INVALID_ARGUMENT;
	case RMT_ERR_NOT_FOUND:
		return GRPC_NOT_FOUND;
	case RMT_ERR_NO_PERMISSION:
		return GRPC_PERMISSION_DENIED;
	case RMT_ERR_TIMEOUT:
		return GRPC_DEADLINE_EXCEEDED;
	case RMT_ERR_BUSY:
		return GRPC_UNAVAILABLE;
	default:
		return GRPC_FAILED_PRECONDITION;
	}
}

static void stream_samples(struct grpc_call *call, struct sample_stream *stream,
			   const struct remote_reply *reply)
{
	const struct serve_host *host = call->server->host;
	uint64_t sent = 0;
	for (bool goes_on = true; goes_on && !call->is_abandoned;) {
		enum rmt_status status = host->stream_next(stream, clock_now() + CANCEL_CHECK);
		goes_on = status == RMT_ERR_BUSY || (!status && send_reply(call, reply));
		sent += !status;
	}
	host->stream_close(stream);
	struct argument count = argument_named(&reply->call, "count");
	if (!count.given || sent < count.number)
		call_finish(call, GRPC_UNAVAILABLE,
			    "the server is stopping, or a chosen GPU is gone");
}

static void run_command(struct grpc_call *call, const struct command *command,
			const struct given_options *options)
{
	const struct serve_host *host = call->server->host;
	const struct remote_request request = {
		.caller = { "grpc", call->peer, call->authorization, call->server->is_on_loopback,
			    .is_encrypted = host->tls_certificate != NULL },
		.command = command->name,
		.options = options->items,
		.option_count = options->count,
	};
	struct remote_reply reply = { 0 };
	if (command == &stream_samples_command) {
		struct sample_stream *stream = host->stream_open(&request, &reply);
		if (stream)
			stream_samples(call, stream, &reply);
	} else {
		host->call(&request, &reply);
		if (status_of(&reply) == GRPC_OK)
			send_reply(call, &reply);
	}
	call_finish(call, status_of(&reply), status_of(&reply) ? reply.error.message : "");
	rows_clear(&reply.call.rows);
}

/* Finishes the call unless its request is one plain message. The codes are gRPC's own choice. */
static bool check_framing(struct grpc_call *call)
{
	const struct pb_buffer *request = &call->request;
	uint32_t length = 0;
	if (request->size >= FRAME_HEADER_SIZE)
		memcpy(&length, request->bytes + 1, sizeof(length));
	size_t first_size = FRAME_HEADER_SIZE + (size_t)be32toh(length);
	if (!request->size || request->size > first_size)
		call_finish(call, GRPC_UNIMPLEMENTED, "a request is exactly one message");
	else if (request->size < first_size)
		call_finish(call, GRPC_INTERNAL, "the request is cut short");
	else if (request->bytes[0])
		call_finish(call, call->names_a_compression ? GRPC_UNIMPLEMENTED : GRPC_INTERNAL,
			    "send the request without compression");
	else
		return true;
	return false;
}

static void answer(struct grpc_call *call)
{
	if (!call->command) {
		call_finish(call, GRPC_UNIMPLEMENTED, "no such method; rmtool.proto lists them");
		return;
	}
	if (!check_framing(call))
		return;
	const struct pb_reader message = { call->request.bytes + FRAME_HEADER_SIZE,
					   call->request.size - FRAME_HEADER_SIZE };
	struct given_options options = { 0 };
	struct rmt_error error;
	if (request_decode(call->command, message, &options, &error))
		call_finish(call,
			    error.status == RMT_ERR_ARGUMENT ? GRPC_INVALID_ARGUMENT
							     : GRPC_INTERNAL,
			    error.message);
	else
		run_command(call, call->command, &options);
	given_options_free(&options);
}

static void *run(void *context)
{
	struct grpc_call *call = context;
	answer(call);
	call->server->running_calls--;
	release(call);
	return NULL;
}

void call_start(struct grpc_call *call)
{
	pthread_t thread;
	call->owners++;
	if (++call->server->running_calls <= MAX_RUNNING_CALLS &&
	    thread_start(&thread, run, call) == 0) {
		pthread_detach(thread);
		return;
	}
	call->server->running_calls--;
	call->owners--;
	call_finish(call, GRPC_RESOURCE_EXHAUSTED, "too many calls at once; try again");
}

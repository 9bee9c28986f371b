// SPDX-License-Identifier: MIT
/* Table commands for callers on the network, whatever the transport. Safe from any thread. */
#pragma once

#include "command/invocation.h"

enum {
	REMOTE_MAX_BODY = 16384,
	REMOTE_MAX_OPTIONS = 2 * COMMAND_MAX_OPTIONS,
	REMOTE_MAX_COMMANDS = 4, /* at a time, of each kind in runner.c */
	REMOTE_MAX_STREAMS = 8, /* with the write token, and as many without */
	REMOTE_COMMAND_SECONDS = 30,
};

struct remote_caller {
	const char *transport; /* for the log: "http" or "grpc" */
	const char *peer; /* for the log */
	const char *authorization; /* "Bearer TOKEN", or NULL */
	bool is_on_loopback; /* the listener is, not just the peer */
	bool is_encrypted;
};

/* An option as the command line spells it, without dashes. A flag takes "", "true" or "false". */
struct remote_option {
	const char *name, *value;
};

struct remote_request {
	struct remote_caller caller;
	const char *command; /* "gpu list" */
	const struct remote_option *options;
	size_t option_count;
};

enum refusal {
	REFUSAL_NONE, /* then `error` is the command's own */
	REFUSAL_NO_TOKEN, /* or a wrong one */
	REFUSAL_FORBIDDEN,
	REFUSAL_NO_COMMAND,
	REFUSAL_BUSY,
};

/*
 * A command's result. It points into itself and into the request's strings, so never copy it. Free
 * `call.rows` with rows_clear() after every call and every stream.
 */
struct remote_reply {
	enum refusal refusal;
	struct rmt_error error; /* of the whole; the rows count only if its status is RMT_OK */
	/*
	 * `rows` has all of the command's fields, and `report` the chosen columns and `simulated`.
	 * `worst` is the gravest complaint about a single GPU.
	 */
	struct invocation call;
	char remarks[4096]; /* lines, each ending in a newline */
};

/* Authorises, logs and runs a command. Blocks for at most REMOTE_COMMAND_SECONDS. */
void remote_call(const struct remote_request *request, struct remote_reply *reply);

/*
 * The samplers' readings as rows of `sample all`, with no call into the driver. It takes the
 * options device, fields, interval and count, and ignores the request's command.
 */
struct sample_stream;
#define STREAM_OPTIONS OPTIONS(&device_option, &fields_option, &interval_option, &count_option)

/* Opens a stream. Returns NULL if the request is refused, and the reply then tells why. */
struct sample_stream *sample_stream_open(const struct remote_request *request,
					 struct remote_reply *reply);
/*
 * Replaces the rows of that reply with the next sample. RMT_ERR_BUSY if none was due by `until`,
 * a monotonic time; RMT_ERR_NOT_FOUND after the last, or when the server stops.
 */
enum rmt_status sample_stream_next(struct sample_stream *stream, int64_t until);
void sample_stream_close(struct sample_stream *stream);

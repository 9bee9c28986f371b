// SPDX-License-Identifier: MIT
/*
 * A part of the server that is loaded only when one of its options is given, so that its
 * libraries cost nothing otherwise. It exports one symbol: `serve_module`.
 */
#pragma once

#include "programs/serve/http/access.h"
#include "programs/serve/metrics/exposition.h"
#include "programs/serve/snapshot.h"

/* What the server offers a module. All of it is thread-safe, and lasts as long as the process. */
struct serve_host {
	const struct invocation *options; /* of `rmtool serve`, for argument_named() */
	__attribute__((format(printf, 1, 2))) void (*sayf)(const char *format, ...);
	const char *name; /* of this machine */
	/* The certificate and key as PEM, or NULL without TLS. */
	const char *tls_certificate, *tls_key;
	/* Counts a caller that the module itself turned away. */
	void (*note_rebuff)(enum rebuff rebuff);
	/* Copies the latest snapshot, which is too large for a small stack. */
	void (*take_snapshot)(struct snapshot *out);

	/* As in remote.h. Calls and streams return early once the server stops. */
	const struct command *const *commands;
	void (*call)(const struct remote_request *request, struct remote_reply *reply);
	struct sample_stream *(*stream_open)(const struct remote_request *request,
					     struct remote_reply *reply);
	enum rmt_status (*stream_next)(struct sample_stream *stream, int64_t until);
	void (*stream_close)(struct sample_stream *stream);
};

struct serve_module {
	/* Reads its options before any GPU is opened, so that a mistake shows at once. */
	enum rmt_status (*prepare)(const struct serve_host *host, struct rmt_error *err);
	/* Starts the module's work. It is called once the first readings are there. */
	enum rmt_status (*start)(struct rmt_error *err);
	/* Stops the module by the monotonic time `until`. No exit handler runs after that. */
	void (*stop)(int64_t until);
	/* Adds its own metrics to a scrape, on any thread and without waiting. May be NULL. */
	void (*put_metrics)(struct exposition *out);
};

extern const struct serve_module serve_module;

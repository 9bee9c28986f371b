// SPDX-License-Identifier: MIT
/* Tells a listener of every call into the driver or a vendor library. All strings are static. */
#pragma once

#include <stdint.h>

struct trace_span {
	const char *call; /* "RM_CONTROL" */
	const char *subject; /* what it is about, or "" */
	const char *result; /* NULL while the call runs */
	int64_t start, duration;
	int listener_slot; /* the listener's own */
};

typedef void trace_listener(struct trace_span *span);

/* Sets the listener, which hears each span begin and end. Call it before any thread starts. */
void trace_listen(trace_listener *listener);

struct trace_span trace_begin(const char *call, const char *subject);
/* These two end a span with a result or with an errno. Neither changes errno. */
void trace_end(struct trace_span *span, const char *result);
void trace_end_errno(struct trace_span *span, int errnum);

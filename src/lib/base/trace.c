// SPDX-License-Identifier: MIT
#include "lib/base/trace.h"

#include <errno.h>
#include <string.h>

#include "lib/base/clock.h"

static trace_listener *current_listener;

void trace_listen(trace_listener *listener)
{
	current_listener = listener;
}

struct trace_span trace_begin(const char *call, const char *subject)
{
	struct trace_span span = { .call = call, .subject = subject };
	if (current_listener) {
		span.start = clock_now();
		current_listener(&span);
	}
	return span;
}

void trace_end(struct trace_span *span, const char *result)
{
	if (!current_listener)
		return;
	int saved_errno = errno;
	span->result = result;
	span->duration = clock_now() - span->start;
	current_listener(span);
	errno = saved_errno;
}

void trace_end_errno(struct trace_span *span, int errnum)
{
	const char *name = errnum ? strerrorname_np(errnum) : "OK";
	trace_end(span, name ? name : "failed");
}

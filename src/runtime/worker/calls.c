// SPDX-License-Identifier: MIT
#include "runtime/worker/calls.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "lib/base/cell.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/worker/worker.h"

enum {
	RING_SIZE = 8192
};

struct traced_call {
	uint64_t number;
	struct trace_span span;
	char title[VALUE_TEXT_SIZE];
};

struct ring {
	_Atomic uint64_t next;
	CELL(struct traced_call) calls[RING_SIZE];
};

static struct {
	struct ring *ring;
	void (*print)(const char *line);
	uint64_t printed;
	int64_t began;
} tracing;

static struct running_calls *own_calls;

bool calls_trace(void (*print)(const char *line))
{
	if (!tracing.ring)
		tracing.ring = shared_allocate(sizeof(*tracing.ring));
	tracing.print = print;
	tracing.began = clock_now();
	return tracing.ring != NULL;
}

bool calls_are_traced(void)
{
	return tracing.ring != NULL;
}

void calls_format(const struct trace_span *span, const char *who, int64_t began,
		  char line[CALL_LINE_SIZE])
{
	text_format(line, CALL_LINE_SIZE, "trace: %9.3f ms  %s: %s%s%s = %s in %" PRId64 " us",
		    (double)(span->start - began) / MILLISECOND, who, span->call,
		    *span->subject ? " " : "", span->subject, span->result,
		    span->duration / MICROSECOND);
}

static void print_call(const struct traced_call *call)
{
	char line[CALL_LINE_SIZE];
	calls_format(&call->span, call->title, tracing.began, line);
	tracing.print(line);
}

void calls_print(void)
{
	uint64_t end = tracing.ring ? tracing.ring->next : 0;
	if (end - tracing.printed > RING_SIZE) {
		uint64_t lost = end - RING_SIZE - tracing.printed;
		tracing.print(
			formatted("trace: %" PRIu64 " calls came too fast to show", lost).text);
		tracing.printed = end - RING_SIZE;
	}
	for (; tracing.printed < end; tracing.printed++) {
		struct traced_call call;
		if (!cell_take(&tracing.ring->calls[tracing.printed % RING_SIZE], &call) ||
		    call.number < tracing.printed)
			return; /* it is still being written */
		if (call.number == tracing.printed)
			print_call(&call);
	}
}

static void note_beginning(struct trace_span *span)
{
	for (span->listener_slot = 0; span->listener_slot < (int)COUNT(own_calls->running);
	     span->listener_slot++) {
		struct running_call *slot = &own_calls->running[span->listener_slot];
		const char *vacant = NULL;
		if (atomic_compare_exchange_strong(&slot->call, &vacant, span->call)) {
			slot->subject = span->subject;
			return;
		}
	}
}

static void listen_to_call(struct trace_span *span)
{
	if (!span->result) {
		note_beginning(span);
		return;
	}
	if (span->listener_slot < (int)COUNT(own_calls->running))
		own_calls->running[span->listener_slot].call = NULL;
	if (!tracing.ring)
		return;
	struct traced_call call = { atomic_fetch_add(&tracing.ring->next, 1), *span };
	text_copy(call.title, sizeof(call.title), own_calls->title);
	cell_publish(&tracing.ring->calls[call.number % RING_SIZE], &call);
}

void calls_report_to(struct running_calls *shared)
{
	/* A worker's own worker reports in its parent's place, where the front looks. */
	if (!own_calls)
		own_calls = shared;
	trace_listen(listen_to_call);
}

bool calls_describe_running(const struct running_calls *shared, char *out, size_t size)
{
	for (size_t i = 0; i < COUNT(shared->running); i++) {
		const char *call = shared->running[i].call;
		const char *subject = shared->running[i].subject;
		if (call) {
			subject = subject ? subject : "";
			text_format(out, size, "%s%s%s", call, *subject ? " " : "", subject);
			return true;
		}
	}
	return false;
}

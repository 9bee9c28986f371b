// SPDX-License-Identifier: MIT
/*
 * The driver calls that workers make, as the front sees them through shared memory. Workers have
 * no stderr, so the front prints their traces. Since they are forks, a pointer to a static string
 * means the same in both.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/trace.h"
#include "lib/gpu/inventory.h"

struct running_call {
	const char *_Atomic call;
	const char *_Atomic subject;
};

/* The calls that the threads of one worker are in now. It lies in shared memory. */
struct running_calls {
	char title[VALUE_TEXT_SIZE];
	struct running_call running[RMT_MAX_GPUS + 2];
};

/* Turns tracing on, with a line to `print` for each call. Call it before any worker starts. */
bool calls_trace(void (*print)(const char *line));
/* Whether calls_trace() has been called. */
bool calls_are_traced(void);
/* Prints the traced calls that have ended since the last time. */
void calls_print(void);

enum {
	CALL_LINE_SIZE = 320
};
/* Writes the trace line of one call by `who`, with its time counted from `began`. */
void calls_format(const struct trace_span *span, const char *who, int64_t began,
		  char line[CALL_LINE_SIZE]);

/* Makes this process record its calls in `shared`. A worker calls it as it starts. */
void calls_report_to(struct running_calls *shared);
/* Writes the call that a worker is in, such as "NV_ESC_RM_ALLOC NV01_DEVICE_0". False if none. */
bool calls_describe_running(const struct running_calls *shared, char *out, size_t size);

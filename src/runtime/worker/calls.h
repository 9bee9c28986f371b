// SPDX-License-Identifier: MIT
/*
 * The driver calls that workers make, as the front sees them through shared memory. Workers have
 * no stderr, and being forks they share the addresses of static strings.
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

/* One worker's, in shared memory. */
struct running_calls {
	char title[GPU_TITLE_SIZE];
	struct running_call running[RMT_MAX_GPUS + 2];
};

/* In the front, before any worker starts: have `print` take a line for each call. */
bool calls_trace(void (*print)(const char *line));
bool calls_are_traced(void);
void calls_print(void);

enum {
	CALL_LINE_SIZE = 320
};
void calls_format(const struct trace_span *span, const char *who, int64_t began,
		  char line[CALL_LINE_SIZE]);

/* In a worker. */
void calls_report_to(struct running_calls *shared);
/* The call that the worker is in, such as "NV_ESC_RM_ALLOC NV01_DEVICE_0"; false if none. */
bool calls_describe_running(const struct running_calls *shared, char *out, size_t size);

// SPDX-License-Identifier: MIT
/* Trace Event JSON, an event to a line. Each event is one write, so two threads may add them. */
#pragma once

#include <stdio.h>

#include "features/profile/busy.h"
#include "features/profile/feed.h"

struct trace_file {
	FILE *out;
	int64_t origin; /* on CLOCK_MONOTONIC; no event is earlier */
	uint32_t track_count;
	bool is_simulated;
};

extern const char *const record_kind_names[];

void trace_file_begin(struct trace_file *trace, FILE *out, bool is_simulated);
/* Writes a kernel, copy or fill. `gpu` goes in a new track's title. Only one thread may call it. */
void trace_work(struct trace_file *trace, struct trace_feed *feed, const struct work *work,
		const char *gpu);

/* Names the process under which the trace shows this GPU's readings. */
void trace_name_gpu(const struct trace_file *trace, unsigned position, const char *title);
void trace_reading(const struct trace_file *trace, unsigned position, const char *name,
		   int64_t time, int64_t value);
void trace_condition(const struct trace_file *trace, unsigned position, const char *name,
		     struct span span);
/* Ends the trace. `dropped` counts the lost records, and is NULL if that is unknown. */
void trace_file_end(const struct trace_file *trace, const uint64_t *dropped);

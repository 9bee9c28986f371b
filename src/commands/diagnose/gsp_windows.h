// SPDX-License-Identifier: MIT
/* Measures the calls to the GSP in windows of time, from each GPU's history or the profiler. */
#pragma once

#include "command/invocation.h"
#include "lib/gpu/rpc_tally.h"
#include "runtime/worker/targets.h"

extern const struct command_option window_option, poll_option, profiler_option,
	force_profiler_option;

#define WINDOW_OPTIONS \
	&window_option, &count_option, &poll_option, &profiler_option, &force_profiler_option

struct window_view {
	const struct inventory *inventory;
	const struct gpu *gpu; /* NULL for the profiler, which tells none apart */
	const struct rpc_summary *summary; /* NULL if there is a gap */
	enum rmt_gap gap;
};

struct window_reader {
	bool by_function;
	/* If false, and without --interval, the first rows come at once from the history. */
	bool needs_a_window;
	/* Called at the start of the first window, and at the end of each. May be NULL. */
	void (*mark)(struct invocation *call, void *context);
	void (*fill)(struct invocation *call, const struct window_view *view, void *context);
	void *context;
};

enum rmt_status read_windows(struct invocation *call, const struct window_reader *reader,
			     struct rmt_error *err);
/* Adds a row for the window, with the fields of its GPU if it has one. */
struct row *add_window_row(struct invocation *call, const struct window_view *view);

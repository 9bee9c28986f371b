// SPDX-License-Identifier: MIT
/*
 * Polls a GPU's RPC history in a worker. The worker keeps the GPU open, since opening it makes RPCs
 * too. Each request ends a window and gets its summary; the first covers all that the history
 * holds.
 */
#pragma once

#include "lib/gpu/rpc_tally.h"
#include "runtime/worker/worker_call.h"

struct history_settings {
	bool by_function;
	bool keeps_polling; /* there will be more than one window */
	int64_t window; /* the length of each window */
	int64_t poll_period; /* the least time between two polls of a GPU within a window */
};

struct history_result {
	bool has_gsp; /* if so, an error is about the history, and not about the GPU */
	struct rpc_summary summary;
};

/* Its context is a struct history_settings, and its result a struct history_result. */
extern const struct worker_call_kind history_poll_kind;

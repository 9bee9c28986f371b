// SPDX-License-Identifier: MIT
/* A worker that does one thing, and that its front never waits for. */
#pragma once

#include "runtime/worker/worker.h"

/* Start it zeroed. */
struct async_call {
	struct worker worker;
	int64_t due;
};

enum async_call_state {
	ASYNC_CALL_IDLE,
	ASYNC_CALL_RUNNING,
	ASYNC_CALL_ENDED, /* told once; it is idle from then on */
	ASYNC_CALL_LATE, /* told once; it was killed, and is stuck until it has gone */
	ASYNC_CALL_STUCK,
};

/* Only for an idle one. */
bool async_call_start(struct async_call *async_call, const char *title, void (*run)(void *context),
		      void *context, int64_t due);
enum async_call_state async_call_check(struct async_call *async_call, int64_t now);
void async_call_abandon(struct async_call *async_call);

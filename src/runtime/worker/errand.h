// SPDX-License-Identifier: MIT
/* A worker that does one thing, and that its front never waits for. */
#pragma once

#include "runtime/worker/worker.h"

/* Start it zeroed. */
struct errand {
	struct worker worker;
	int64_t due;
};

enum errand_state {
	ERRAND_IDLE,
	ERRAND_RUNNING,
	ERRAND_ENDED, /* told once; it is idle from then on */
	ERRAND_LATE, /* told once; it was killed, and is stuck until it has gone */
	ERRAND_STUCK,
};

/* Only for an idle one. */
bool errand_start(struct errand *errand, const char *title, void (*run)(void *context),
		  void *context, int64_t due);
enum errand_state errand_check(struct errand *errand, int64_t now);
void errand_abandon(struct errand *errand);

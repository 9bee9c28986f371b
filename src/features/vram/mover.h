// SPDX-License-Identifier: MIT
/*
 * Batches the transfers of many threads. Waiting for a device costs far more than a small
 * transfer, so whoever finds a queue of the device free submits all that is pending, and waits
 * once.
 */
#pragma once

#include <pthread.h>

#include "features/vram/backend.h"
#include "features/vram/counters.h"

struct order;

struct mover {
	struct backend *backend;
	struct counters *counters;
	pthread_mutex_t lock;
	unsigned free_queues; /* a bit for each */
	struct order *first, **last;
};

void mover_init(struct mover *mover, struct backend *backend, unsigned queues,
		struct counters *counters);
/* Runs transfers that fit one batch, and waits for them. Returns 0 or the first errno. */
int mover_run(struct mover *mover, const struct transfer *transfers, size_t count);

// SPDX-License-Identifier: MIT
/* Hears from each process of a traced program as it starts CUDA, and empties their rings. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "features/profile/feed.h"

enum {
	MAX_FEEDS = 256,
	MAX_CALLERS = 32,
};

/* The callbacks, which run on the collector's thread. Without `take`, no records are made. */
struct sink {
	void *context;
	void (*say)(void *context, const char *line);
	work_taker *take;
};

struct collector {
	struct sink sink;
	/* The signal to stop, the listener, and callers whose message is awaited. */
	struct pollfd waits[2 + MAX_CALLERS];
	size_t wait_count, feed_count;
	struct trace_feed *feeds[MAX_FEEDS];
	pthread_t thread;
	bool has_thread;

	/* To be read after collector_close(). */
	size_t processes;
	uint64_t dropped;
	bool has_uncounted_loss; /* more records were lost than `dropped` counts */
	enum rmt_status trouble; /* why a process was not traced throughout, as `say` was told */
};

/*
 * Opens the listener, and sets the environment that traced programs inherit. `cupti` may be NULL.
 */
enum rmt_status collector_open(struct collector *collector, struct sink sink, const char *cupti,
			       struct rmt_error *err);
/* Starts the collector's thread. Until then, processes wait to be accepted and their rings fill. */
void collector_start(struct collector *collector);
/* Drains the rings a last time and ends the thread. Call it even if collector_open() failed. */
void collector_close(struct collector *collector);

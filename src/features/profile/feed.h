// SPDX-License-Identifier: MIT
/* The reading end of one process's ring. */
#pragma once

#include "features/profile/table.h"

struct kernel_name {
	uint64_t hash;
	char text[]; /* demangled, if the C++ library is here */
};

struct trace_feed {
	struct table table; /* without objects */
	struct region *region;
	bool knows_devices;
	uint64_t read, dropped;
	struct kernel_name *names[NAME_SLOTS];
	struct tracks *tracks; /* made by trace_work(), and freed with the feed */
};

/* One piece of work, checked. */
struct work {
	struct record record;
	const char *name; /* a kernel's name is valid only until the next piece of work */
	uint64_t name_hash;
};

typedef void work_taker(void *context, struct trace_feed *feed, const struct work *work);

/* Makes a feed that owns the region. Returns NULL if memory ran out. */
struct trace_feed *feed_create(pid_t pid, struct region *region);
/*
 * Passes new records to `take`, and returns whether there were any. Unless `is_last`, records wait
 * until their GPUs' addresses are known.
 */
bool feed_drain(struct trace_feed *feed, bool is_last, work_taker *take, void *context);
void feed_free(struct trace_feed *feed);

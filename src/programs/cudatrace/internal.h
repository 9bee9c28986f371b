// SPDX-License-Identifier: MIT
/*
 * The library that CUDA loads into a traced program. It is a guest there: it never prints, never
 * waits for rmtool, takes no signal, and uses no descriptor once it has started.
 */
#pragma once

#include "features/profile/region.h"
#include "lib/vendor/cupti.h"

struct tracer {
	struct cupti cupti;
	uint32_t version;
	void *subscriber;
	struct region *region;
	_Atomic bool is_on; /* not before all is ready, and never in a forked child */
	_Atomic bool is_exiting;
	bool takes_records;
	bool was_cupti_loaded; /* by the program, before CUDA started */
	_Atomic uint64_t buffers_lent, buffers_returned;
};

/* CUPTI's buffer callbacks take no context. */
extern struct tracer tracer;

/* Creates and maps the memory that is shared with rmtool. Returns NULL on failure. */
struct region *region_create(void);
bool region_has_listener(void);
/* Hands the region, or the lack of one, to the rmtool that started the program, if it listens. */
void region_announce(void);
void region_leave_to_parent(void);

/* These two ask CUPTI for objects' callbacks and for activity records, and return its result. */
unsigned objects_follow(void);
unsigned records_begin(void);

/* Fetches the buffers whose work is done. It calls nothing while CUPTI has none of ours. */
void records_flush(void);
/* Fetches all remaining records, as the process exits. */
void records_end(void);

void launches_follow(void);
/* Returns whether the call is one of those that launches_follow() asked for. */
bool launches_notice(uint32_t id, const struct cupti_call *call);

cupti_callback objects_notice;

/* Starts the thread that makes the calls which a callback may not make. */
void flush_thread_start(void);

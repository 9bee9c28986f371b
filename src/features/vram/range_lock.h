// SPDX-License-Identifier: MIT
/* Locks runs of pages, first come first served. Readers share. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A run of pages to lock. The caller sets `first`, `last` and `changes`, and keeps it until
 * unlocked.
 */
struct range {
	uint64_t first, last;
	bool changes;
	struct range *earlier, *later;
};

struct range_locks {
	pthread_mutex_t lock;
	pthread_cond_t released;
	struct range *latest;
};

void range_lock(struct range_locks *locks, struct range *range);
/* Locks the range and returns true, or returns false if that would mean waiting. */
bool range_try_lock(struct range_locks *locks, struct range *range);
void range_unlock(struct range_locks *locks, struct range *range);

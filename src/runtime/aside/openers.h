// SPDX-License-Identifier: MIT
/*
 * The processes that have a GPU's node open, whether or not they do any work on it. They are found
 * in /proc, so a GPU that no longer answers has them too.
 */
#pragma once

#include "runtime/worker/caller.h"

enum opener_kind {
	OPENER_OWN_WORKER, /* of the calling command */
	OPENER_MONITOR, /* another rmtool, which steps aside or soon ends */
	OPENER_IDLE_HOLDER, /* it has only unused reservations, and steps aside */
	/* The rest stay. */
	OPENER_HOLDER,
	OPENER_DISK,
	OPENER_PERSISTENCED,
	OPENER_FABRIC_MANAGER,
	OPENER_OTHER,
	OPENER_KIND_COUNT
};

/* Sets of kinds, with a bit for each. */
#define OPENERS_THAT_LEAVE (1U << OPENER_MONITOR | 1U << OPENER_IDLE_HOLDER)
#define OPENERS_THAT_STAY ((1U << OPENER_KIND_COUNT) - (1U << OPENER_HOLDER))

enum {
	MAX_OPENERS = 128
};

struct opener {
	uint32_t pid, uid;
	enum opener_kind kind;
	char name[32];
};

struct openers {
	bool is_contained; /* we are in a PID namespace, and so do not see the host's processes */
	size_t unseen; /* processes whose files we may not look at, or that found no room */
	uint32_t first_unseen;
	size_t count;
	struct opener items[MAX_OPENERS];
};

/* Searches in a worker. It opens no GPU. */
enum rmt_status openers_find(const struct caller *caller, const struct gpu *gpu,
			     struct openers *out, struct rmt_error *err);
/* Drops those that have closed the GPU since. */
void openers_update(struct openers *openers, const struct gpu *gpu);
size_t openers_count(const struct openers *openers, unsigned kinds);
/*
 * Names those of these `kinds`, as in "python3 (pid 12), Xorg (pid 7) and 3 more", and returns how
 * many there are.
 */
size_t openers_name(const struct openers *openers, unsigned kinds, char *out, size_t size);
/* Fails with RMT_ERR_BUSY if there is any of this kind, with their names and what to do. */
enum rmt_status openers_refuse(const struct openers *openers, enum opener_kind kind,
			       struct rmt_error *err);

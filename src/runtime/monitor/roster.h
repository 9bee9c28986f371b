// SPDX-License-Identifier: MIT
/* The names of the pids that a front shows. A worker looks them up, since /proc can hang. */
#pragma once

#include "lib/host/process.h"
#include "runtime/worker/errand.h"

struct name_list {
	size_t count;
	struct host_process *items; /* shared with the worker, as is the next */
	_Atomic int64_t *last_progress;
};

/* Start it zeroed, and set the deadline. */
struct roster {
	struct name_list known, sought;
	/* The second serves while the first is stuck, and reads no process's arguments. */
	struct errand errands[2];
	int64_t deadline; /* for each step of the worker */
	int64_t renewal; /* when all are looked up again, since programs rename themselves */
};

/* `pids` rise. It forgets all others at once, because a pid may be used again. */
void roster_request(struct roster *roster, const uint32_t *pids, size_t count, int64_t now);
/* Returns whether new names have come. */
bool roster_collect(struct roster *roster, int64_t now);
/* Never NULL, and valid until the next of the calls above. */
const struct host_process *roster_find(const struct roster *roster, uint32_t pid);
void roster_free(struct roster *roster);

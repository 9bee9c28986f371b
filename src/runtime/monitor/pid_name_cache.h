// SPDX-License-Identifier: MIT
/* The names of the pids that a front shows. A worker looks them up, since /proc can hang. */
#pragma once

#include "lib/host/process.h"
#include "runtime/worker/worker_call.h"

struct name_list {
	size_t count;
	struct host_process *items; /* shared with the worker */
};

/* Start it zeroed, and set the deadline. */
struct pid_name_cache {
	struct name_list known, sought;
	/* The second serves while the first is stuck, and reads no process's arguments. */
	struct worker_call workers[2];
	int64_t deadline; /* for each step of the worker */
	int64_t renewal; /* when all are looked up again, since programs rename themselves */
};

/* `pids` rise. It forgets all others at once, because a pid may be used again. */
void pid_name_cache_request(struct pid_name_cache *pid_names, const uint32_t *pids, size_t count,
			    int64_t now);
/* Returns whether new names have come. */
bool pid_name_cache_collect(struct pid_name_cache *pid_names, int64_t now);
/* Never NULL, and valid until the next of the calls above. */
const struct host_process *pid_name_cache_find(const struct pid_name_cache *pid_names,
					       uint32_t pid);
void pid_name_cache_free(struct pid_name_cache *pid_names);

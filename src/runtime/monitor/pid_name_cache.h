// SPDX-License-Identifier: MIT
/* Who the pids on the GPUs are. A worker looks them up, since /proc can hang. */
#pragma once

#include "lib/host/process.h"
#include "runtime/worker/worker_call.h"

struct name_list {
	size_t count;
	/* By rising pid. The worker shares them, so what it found before it hung still counts. */
	struct host_process *items;
};

/* How much to learn of each process. Each level includes those before it. */
enum name_detail {
	DETAIL_JOB, /* its user, name and job */
	DETAIL_COMMAND, /* reading this hangs while the process is stuck in the driver */
	DETAIL_CUDA, /* whether it uses CUDA */
};

struct pid_name_cache {
	struct name_list known;
	struct name_list sought; /* empty unless a worker is looking them up */
	/* [1] is the fallback while [0] hangs; it does not read /proc/PID/cmdline. */
	struct worker_call workers[2];
	enum name_detail detail;
	int64_t deadline; /* for each step of a worker */
	int64_t renewal; /* when all are looked up again, since programs rename themselves */
	bool measures_usage; /* the owner sets it to have each process's `usage` kept fresh */
	int64_t next_usage;
};

/* Makes an empty cache. */
void pid_name_cache_init(struct pid_name_cache *cache, enum name_detail detail, int64_t deadline);
/*
 * Starts looking up the pids that are not known, and returns without waiting. It forgets all other
 * pids at once, because a pid may be used again. It reorders `pids`, which may have repeats.
 */
enum rmt_status pid_name_cache_request(struct pid_name_cache *cache, uint32_t *pids, size_t count,
				       struct rmt_error *err);
/* Takes in the names if the worker has ended or is late. It never waits. */
void pid_name_cache_collect(struct pid_name_cache *cache, int64_t now);
/* Waits for the first request of a cache, until the worker has ended or is late. */
void pid_name_cache_wait(struct pid_name_cache *cache);
/*
 * Returns a process, which is valid until the cache next changes. It is never NULL, so ask
 * process_is_named() before using more than its pid.
 */
const struct host_process *pid_name_cache_find(const struct pid_name_cache *cache, uint32_t pid);
/* Ends the workers and frees the names. Safe on a zeroed cache. */
void pid_name_cache_free(struct pid_name_cache *cache);

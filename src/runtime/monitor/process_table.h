// SPDX-License-Identifier: MIT
/*
 * Makes one table of processes from what RM, NVML and /proc tell. A process_list fills it once, and
 * a user_watch again and again. Both take these steps:
 *
 *	read each GPU's users from RM, in that GPU's worker
 *	nvml_request_add() for each GPU, and run nvml_query if the request has any
 *	process_table_add() for each GPU, and then process_table_name()
 */
#pragma once

#include "lib/mig/devices.h"
#include "runtime/monitor/pid_name_cache.h"

/* The bits of `wanted`. */
enum {
	LIST_PROCESSES = 1, /* pid, memory, kind and instance */
	LIST_NAMES = 2, /* of those processes: user, name, command and job */
	LIST_UTILIZATION = 4, /* of those processes */
	LIST_MIG_DEVICES = 8, /* NVML starts for these only if some GPU has MIG on */
	LIST_CUDA = 16, /* with the names: which of them do not use CUDA */
	LIST_ONCE = 32, /* there is no next time, so the names and NVML's start are waited for */
	LIST_MIG_DETAILS = 64, /* of those devices: engines, BAR1 and errors */
	LIST_USAGE = 128, /* with the names: their use of the host's CPUs and memory */
};

/* One process on one GPU. */
struct task {
	int gpu; /* the GPU's index */
	struct gpu_user user;
	const struct host_process *process; /* never NULL, but see process_is_named() */
};

struct process_table {
	size_t count;
	struct task *tasks; /* by GPU; the caller may reorder them */
	enum pid_namespace namespace;
	struct pid_name_cache names; /* empty without LIST_NAMES */
	unsigned wanted;
};

/* Makes an empty table. `deadline` is for each step of looking up the names. */
enum rmt_status process_table_open(struct process_table *table, unsigned wanted, int64_t deadline,
				   struct rmt_error *err);
/*
 * Appends one GPU's processes. Either list is NULL if that source gave none. RM's list is taken if
 * there is one, and NVML's then only tells which processes really compute.
 */
void process_table_add(struct process_table *table, int gpu, const struct gpu_users *from_rm,
		       const struct gpu_users *from_nvml);
/* Sets each task's `process`. Without LIST_ONCE it never waits, and new names come a call later. */
enum rmt_status process_table_name(struct process_table *table, struct rmt_error *err);
/* Looks for the names of the tasks' pods, if some are not known. See lib/host/pods.h. */
void process_table_name_pods(const struct process_table *table, const char *folder);
/* Frees the table. Safe on a zeroed one, and after process_table_open() has failed. */
void process_table_close(struct process_table *table);

/* What NVML is asked, because RM cannot tell it. */
struct nvml_request {
	const struct inventory *inventory;
	unsigned wanted;
	uint32_t users, devices; /* a bit for each position in the inventory */
};

struct nvml_answer {
	int64_t time; /* when `users` was read, or 0 if it was not */
	int64_t devices_time; /* the same for `devices` */
	struct rmt_error users_error, devices_error;
	struct gpu_users users;
	struct mig_devices devices;
};

/* Adds what is left to ask of NVML about one GPU. `from_rm` is NULL if RM gave no list. */
void nvml_request_add(struct nvml_request *request, unsigned position,
		      const struct gpu_users *from_rm);
/*
 * A worker that takes a struct nvml_request. Its result has a struct nvml_answer for each position.
 * Start it only if nvml_rule.h finds no obstacle.
 */
extern const struct worker_call_kind nvml_query;
/* Returns the users in the result of an nvml_query, or NULL if it has none for that GPU. */
const struct gpu_users *nvml_answer_users(const struct nvml_answer *answers, unsigned position);

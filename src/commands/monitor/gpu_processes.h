// SPDX-License-Identifier: MIT
/* The processes and MIG devices of the chosen GPUs: from RM, and from NVML where RM cannot tell. */
#pragma once

#include "command/invocation.h"
#include "lib/gpu/users.h"
#include "lib/host/process.h"
#include "runtime/worker/targets.h"

enum {
	LIST_PROCESSES = 1, /* pid, memory, kind and instance */
	LIST_NAMES = 2, /* of those processes: user, name, command and job */
	LIST_UTILIZATION = 4, /* of those processes */
	LIST_MIG_DEVICES = 8, /* NVML starts for these only if some GPU has MIG on */
	LIST_CUDA = 16, /* with the names: which of them do not use CUDA */
};

struct gpu_process_list {
	enum rmt_gap users_gap, devices_gap; /* why a list is unknown; it is then empty */
	struct gpu_users users;
	struct mig_devices devices;
};

struct process_list {
	struct gpu_process_list gpus[RMT_MAX_GPUS]; /* by position in the inventory */
	enum pid_namespace namespace;
	struct rmt_error nvml_error; /* why MIG devices are unknown */
	bool skips_commands, looks_for_cuda;
	size_t process_count;
	struct host_process *processes;
};

/*
 * Takes the targets from targets_find(), and updates their states and errors for
 * targets_complain(). Call targets_identify() before, since that clears errors. It says nothing
 * itself. Free `*out` even after a failure.
 */
enum rmt_status process_list_take(struct invocation *call, struct targets *targets, unsigned wanted,
				  struct process_list **out, struct rmt_error *err);
/* Only who these pids are, without their commands. It asks no GPU, and reorders `pids`. */
enum rmt_status process_list_of_pids(const struct invocation *call, uint32_t *pids, size_t count,
				     struct process_list **out, struct rmt_error *err);
/* Never NULL. Ask process_is_named() before using more than its pid. */
const struct host_process *process_list_find(const struct process_list *process_list, uint32_t pid);
/* The first argument, as nvidia-smi shows it, or else the short name. NULL if it has neither. */
const char *process_list_program(const struct process_list *process_list, uint32_t pid);
/* Accepts NULL. */
void process_list_free(struct process_list *process_list);

/* NVML touches every GPU as it starts, so this fails while one is hung or is to sleep on. */
enum rmt_status allow_nvml(const struct invocation *call, const struct inventory *inventory,
			   struct rmt_error *err);
/* Loads and starts it, with the longer deadline if that starts a GPU. */
enum rmt_status start_nvml_in_worker(const struct worker_call_args *args,
				     const struct inventory *inventory, struct nvml *nvml,
				     struct rmt_error *err);

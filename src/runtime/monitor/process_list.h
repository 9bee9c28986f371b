// SPDX-License-Identifier: MIT
/*
 * One listing of the chosen GPUs' processes and MIG devices, from RM, and from NVML where RM cannot
 * tell. It keeps no worker; a monitor follows processes over time with a user_watch.
 */
#pragma once

#include "lib/gpu/users.h"
#include "runtime/monitor/pid_name_cache.h"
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
	struct pid_name_cache names; /* empty without LIST_NAMES */
};

/*
 * Lists what `wanted` names with LIST_ bits, and updates the targets' states and errors for
 * targets_complain(). Call targets_identify() first, since that clears errors. Free `*out` even
 * after a failure.
 */
enum rmt_status process_list_take(struct caller *caller, struct targets *targets, unsigned wanted,
				  struct process_list **out, struct rmt_error *err);
/* Frees a list, or does nothing with NULL. */
void process_list_free(struct process_list *list);

// SPDX-License-Identifier: MIT
/*
 * One listing of the chosen GPUs' processes and MIG devices, from RM, and from NVML where RM cannot
 * tell. It keeps no worker; a monitor follows processes over time with a user_watch.
 */
#pragma once

#include "runtime/monitor/process_table.h"
#include "runtime/worker/targets.h"

struct gpu_process_list {
	enum rmt_gap users_gap, devices_gap; /* why a list is unknown; it is then empty */
	bool has_mig;
	enum rmt_origin origin;
	size_t count;
	const struct task *tasks; /* this GPU's part of the table, by rising pid */
	struct mig_devices devices;
};

struct process_list {
	struct process_table table;
	struct gpu_process_list gpus[RMT_MAX_GPUS]; /* by position in the inventory */
	struct rmt_error nvml_error; /* why MIG devices are unknown */
};

/*
 * Lists what `wanted` names with LIST_ bits, and updates the targets' states and errors for
 * targets_complain(). Call targets_identify() first, since that clears errors.
 */
enum rmt_status process_list_take(struct caller *caller, struct targets *targets, unsigned wanted,
				  struct process_list **out, struct rmt_error *err);
/* Frees a list, or does nothing with NULL. */
void process_list_free(struct process_list *list);

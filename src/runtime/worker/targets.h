// SPDX-License-Identifier: MIT
/* The GPUs that a caller is about. */
#pragma once

#include "runtime/worker/caller.h"

struct monitor_settings;

struct targets {
	struct inventory inventory;
	uint32_t chosen; /* a bit for each position in the inventory */
	/* If false, that has been complained of, and the inventory is from sysfs. */
	bool driver_answers;
	/* What is wrong with each GPU, as far as is known yet. */
	struct rmt_error errors[RMT_MAX_GPUS];
};

/*
 * For a command that goes on watching. If the host has a GPU but its driver is not loaded yet, as
 * early in a boot, this waits for it until --start-deadline or Ctrl-C.
 */
void targets_await_driver(struct caller *caller);
/* Lists the GPUs, and chooses those that the caller is about. It opens and wakes none. */
enum rmt_status targets_find(struct caller *caller, struct targets *targets, struct rmt_error *err);
/* From now on this GPU counts as hung, and is not asked: a caller is stuck there already. */
void targets_shun(struct pci_address address, bool is_only_slow);
/* Learns the names and UUIDs of the GPUs at these positions, without starting them. */
enum rmt_status targets_identify(struct caller *caller, struct targets *targets, uint32_t positions,
				 struct rmt_error *err);
/*
 * Runs a worker on each GPU in `positions` that can be asked, waits, and updates their states and
 * errors. worker_call_result() then gives the results, until worker_call_free().
 */
enum rmt_status targets_run(struct caller *caller, struct targets *targets, uint32_t positions,
			    struct worker_call *workers, const struct worker_call_kind *kind,
			    const void *context, struct rmt_error *err);
/* Why a GPU lacks what a worker call would have given. */
enum rmt_gap targets_gap(const struct targets *targets, size_t position);
/* Complains of each chosen GPU that has an error. */
void targets_complain(struct caller *caller, const struct targets *targets);
/* The same, but a failure that all of them share is told once. */
void targets_complain_briefly(struct caller *caller, const struct targets *targets);
/* Whether a worker call may be made on it. One that `opens` the GPU needs its node. */
bool can_be_asked(const struct caller *caller, const struct gpu *gpu, bool opens);
void remark_asleep(struct caller *caller, const struct gpu *gpu);
enum rmt_status require_rm(const struct targets *targets, struct rmt_error *err);

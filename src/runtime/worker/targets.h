// SPDX-License-Identifier: MIT
/* Finds the GPUs that a caller has chosen, and runs workers on them. */
#pragma once

#include "runtime/worker/caller.h"

struct targets {
	struct inventory inventory;
	uint32_t chosen; /* a bit for each position in the inventory */
	/* If false, the failure has been reported, and the inventory is what the host lists. */
	bool driver_answers;
	/* What is wrong with each GPU, as far as is known yet. */
	struct rmt_error errors[RMT_MAX_GPUS];
	bool is_nvml_late; /* a worker of NVML's has passed its deadline */
	int64_t retry_time; /* for targets_retry_hung(); 0 while nothing is hung */
};

/*
 * Waits for the driver if the host has a GPU but the driver is not loaded yet, as early in a boot.
 * It gives up at the start limit or at Ctrl-C. Commands that go on watching call it first.
 */
void targets_await_driver(struct caller *caller);
/* Lists the GPUs, and chooses those that the caller is about. It opens and wakes none. */
enum rmt_status targets_find(struct caller *caller, struct targets *targets, struct rmt_error *err);
/* Makes targets_find() list this GPU as hung, since another process is stuck in a call on it. */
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
/*
 * For a loop, before each round. A hung GPU or a late NVML is not asked again until some deadlines
 * have passed and every stuck worker has gone, so that it never has two.
 */
void targets_retry_hung(const struct caller *caller, struct targets *targets);
/* As nvml_find_obstacle(), for which a late NVML is one more. */
enum rmt_gap targets_find_nvml_obstacle(const struct caller *caller, const struct targets *targets,
					struct rmt_error *err);
/* Returns the gap to show for a GPU whose worker gave no result. */
enum rmt_gap targets_gap(const struct targets *targets, size_t position);
/* Complains of each chosen GPU that has an error. */
void targets_complain(struct caller *caller, const struct targets *targets);
/* As targets_complain(), but an error that all chosen GPUs share is reported only once. */
void targets_complain_briefly(struct caller *caller, const struct targets *targets);
/* Whether a worker may touch the GPU in its present state. One that `opens` it needs its node. */
bool can_be_asked(const struct caller *caller, const struct gpu *gpu, bool opens);
/* If the GPU is asleep, tells the user that it was not opened. */
void remark_asleep(struct caller *caller, const struct gpu *gpu);
/* Fails if the driver is too old for rmtool to ask RM directly. */
enum rmt_status require_rm(const struct targets *targets, struct rmt_error *err);

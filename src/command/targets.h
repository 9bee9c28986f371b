// SPDX-License-Identifier: MIT
/* The GPUs that a command is about. */
#pragma once

#include "command/invocation.h"
#include "runtime/worker/worker_call.h"

struct monitor_settings;

struct targets {
	struct inventory inventory;
	uint32_t chosen; /* a bit for each position in the inventory */
	bool driver_answers; /* if not, that has been complained of, and the host's list stands in
			      */
	/* What is wrong with each GPU, as far as is known yet. */
	struct rmt_error errors[RMT_MAX_GPUS];
};

/*
 * For a command that goes on watching. If the host has a GPU but its driver is not loaded yet, as
 * early in a boot, this waits for it until --start-deadline or Ctrl-C.
 */
void targets_await_driver(struct invocation *call);
/* Returns --deadline and --start-deadline. */
struct time_limits time_limits_of(const struct invocation *call);
/* Applies --source, --wake and the deadlines. With --deadline, a call that is late is stuck. */
void apply_monitor_options(const struct invocation *call, struct monitor_settings *settings);
/* Lists the GPUs and applies --device and --all. It opens and wakes none. */
enum rmt_status targets_find(struct invocation *call, struct targets *targets,
			     struct rmt_error *err);
/* From now on this GPU counts as hung, and is not asked: a caller is stuck there already. */
void targets_shun(struct pci_address address, bool is_only_slow);
/* Learns the names and UUIDs of the GPUs at these positions, without starting them. */
enum rmt_status targets_identify(struct invocation *call, struct targets *targets,
				 uint32_t positions, struct rmt_error *err);
/*
 * Runs a worker on each GPU in `positions` that can be asked, waits, and updates their states and
 * errors. worker_call_result() then gives the results, until worker_call_free().
 */
enum rmt_status targets_run(struct invocation *call, struct targets *targets, uint32_t positions,
			    struct worker_call *workers, const struct worker_call_kind *kind,
			    const void *context, struct rmt_error *err);
/* Why a GPU lacks what a job would have given. */
enum rmt_gap targets_gap(const struct targets *targets, size_t position);
/* Complains of each chosen GPU that has an error. */
void targets_complain(struct invocation *call, const struct targets *targets);
/* The same, but a failure that all of them share is told once. */
void targets_complain_briefly(struct invocation *call, const struct targets *targets);
/* Whether a job may be run on it. One that `opens` the GPU needs its node. */
bool can_be_asked(const struct invocation *call, const struct gpu *gpu, bool opens);
void remark_asleep(struct invocation *call, const struct gpu *gpu);
enum rmt_status require_rm(const struct targets *targets, struct rmt_error *err);

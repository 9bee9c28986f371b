// SPDX-License-Identifier: MIT
/* The layouts of the chosen GPUs, and the worker through which a front end changes them. */
#pragma once

#include "features/mig/step.h"
#include "features/settings/change.h"
#include "features/settings/nvml_session.h"
#include "runtime/monitor/process_list.h"

enum mig_purpose {
	MIG_TO_READ, /* a GPU that cannot be read is complained of, and left out of `readable` */
	MIG_TO_CREATE,
	MIG_TO_DESTROY, /* the processes are listed too */
};

struct mig_session {
	struct caller *caller;
	struct targets targets;
	uint32_t readable; /* a bit for each position in the inventory that has a layout */
	uint32_t enabled; /* those among them with MIG on */
	struct mig_layout layouts[RMT_MAX_GPUS];
	struct process_list *processes;
	struct nvml_session nvml;
};

/*
 * Finds the GPUs and reads their layouts. For a change, it first checks the privilege, and then
 * fails unless it can read every instance of every chosen GPU.
 */
enum rmt_status mig_session_open(struct caller *caller, enum mig_purpose purpose, bool is_dry_run,
				 struct mig_session **out, struct rmt_error *err);
/* Stops NVML and frees the session. Does nothing with NULL. */
void mig_session_close(struct mig_session *session);
const struct gpu *mig_session_gpu(const struct mig_session *session, size_t position);
/* Puts a GPU's title before the message in `err`, and returns its status. */
enum rmt_status mig_blame(const struct mig_session *session, size_t position,
			  struct rmt_error *err);
/* Fails unless MIG is on, with the command that turns it on. */
enum rmt_status mig_require_mode(const struct mig_session *session, size_t position,
				 struct rmt_error *err);
/* Fails with the code NVML_IN_USE, and names them, if processes use what the step destroys. */
enum rmt_status mig_require_unused(const struct mig_session *session, size_t position,
				   const struct mig_step *step, struct rmt_error *err);
/*
 * Takes a step, and reads the layout again to see its effect. Returns CHANGE_DONE, or else sets
 * `err` and returns CHANGE_FAILED, CHANGE_UNKNOWN, or CHANGE_ACCEPTED if only the reading failed.
 */
enum change_result mig_session_take(struct mig_session *session, size_t position,
				    struct mig_step *step, struct rmt_error *err);

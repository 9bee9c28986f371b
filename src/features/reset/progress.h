// SPDX-License-Identifier: MIT
/* What the front shares with the process that makes the steps of a reset. */
#pragma once

#include "features/reset/checks.h"

enum reset_step {
	STEP_END_PERSISTENCE,
	STEP_DRAIN,
	STEP_CHECK,
	STEP_UNBIND,
	STEP_RESET,
	STEP_BIND,
	STEP_UNDRAIN,
	STEP_RESUME_PERSISTENCE,
	STEP_END,
};

struct reset_progress {
	struct caller caller;
	struct reset_plan plan;
	pid_t front;
	_Atomic int step;
	_Atomic bool must_stop; /* no unbind is to begin any more */
	_Atomic bool is_given_up; /* the user was told of a failure, so no reset is to follow */
	bool has_drained, has_set_methods, was_unbound, was_reset;
	bool may_be_persistent; /* as reset_await_free_gpu() has found */
	bool has_stopped; /* while its persistence was off, and so it has lost settings */
	bool owes_legacy_mode, owes_daemons_mode; /* it may be off, and is to be turned on again */
	struct rmt_error failure, failure_to_restore, failure_to_persist;
};

/* The body of that process. After a `failure`, it only restores the GPU. */
void reset_run_steps(void *shared);

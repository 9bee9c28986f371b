// SPDX-License-Identifier: MIT
/*
 * The steps that take a GPU from its driver, reset it and give it back. A process of its own makes
 * them, and outlives the command, so that neither a signal nor a late step leaves the GPU unbound.
 */
#pragma once

#include "features/reset/checks.h"

enum reset_outcome {
	RESET_NOT_BEGUN, /* the GPU is as it was */
	RESET_FAILED, /* the driver has it, but it was not reset and has lost settings */
	RESET_UNFINISHED, /* the driver lacks it, or a step still runs */
	RESET_DONE, /* it was reset and bound */
};

struct reset_persistence {
	bool was_on;
	struct rmt_error loss; /* for the user, if it was left off */
};

/* Makes the steps, each within a deadline. Unless it is done, `err` says how the GPU stands. */
enum reset_outcome reset_make_steps(const struct caller *caller, const struct reset_plan *plan,
				    struct reset_persistence *persistence, struct rmt_error *err);
/* Tells the user what reset_make_steps() would do. */
void reset_tell_steps(const struct caller *caller, const struct reset_plan *plan);

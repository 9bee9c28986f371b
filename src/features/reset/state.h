// SPDX-License-Identifier: MIT
/* How a GPU stands before and after its reset. */
#pragma once

#include "lib/telemetry/reading_store.h"
#include "runtime/worker/targets.h"

/* The values of RMT_RECOVERY_ACTION that a reset treats specially. */
enum {
	RECOVERY_REBOOT = 2,
	RECOVERY_BUS_RESET = 6,
	RECOVERY_SYSTEM_REBOOT = 7,
};

/* Reads the GPUs at `positions` into `views`, by position. It closes them again. */
enum rmt_status reset_read_state(const struct caller *caller, const struct targets *targets,
				 uint32_t positions, struct view *views, struct rmt_error *err);
/* Whether the GPU answers, and asks for no recovery that a reset should have ended. */
bool reset_state_is_sound(const struct view *view);
/* Sums the state up, as in "ok", "hung" or "needs a reset". */
const char *reset_state_name(const struct view *view);

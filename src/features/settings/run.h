// SPDX-License-Identifier: MIT
/* What the parts of settings_change() share. */
#pragma once

#include "features/settings/settings.h"
#include "runtime/aside/step_aside.h"

struct settings_run {
	struct caller *caller;
	const struct settings_request *request;
	struct settings_outcome *outcome;
	struct nvml_session session;
	uint32_t switching_mig; /* the positions of the GPUs whose MIG mode is to change */
	uint32_t wrote_mig; /* the positions of those whose MIG mode has been written */
	uint32_t were_running; /* the positions of those that ran before our NVML opened them */
	struct step_aside asides[RMT_MAX_GPUS]; /* by position */
};

/* Runs a step of steps.h on the change. If the step hangs, the setting's state becomes unknown. */
enum rmt_status settings_run_step(struct settings_run *run, struct setting_change *change,
				  nvml_step *step, struct rmt_error *err);
/* Notes a failure. Returns true if a lenient request goes on without the change. */
bool settings_skip_failure(struct settings_run *run, struct setting_change *change,
			   enum rmt_status status);
/* Whether the state has the value already, so that nothing needs to be written. */
bool setting_is_at(enum setting setting, const struct setting_state *state,
		   struct setting_value value);

/* Whether the latest read found the setting as the check did. */
bool setting_is_as_it_began(const struct setting_change *change);

static inline bool settings_asks_for(const struct settings_run *run, enum setting setting)
{
	return run->request->given & 1U << setting;
}

/* These two tell how a switch stands now, and after the request. One that cannot be read is off. */
bool settings_is_on(struct settings_run *run, size_t position, enum setting setting);
bool settings_will_be_on(struct settings_run *run, size_t position, enum setting setting);

/* Asks the driver which chosen GPUs it has started. Returns false, and none, if it cannot tell. */
bool settings_find_running(const struct settings_run *run, uint32_t *positions);
/* Sets `lacks_persistence`, and fails if the GPU would forget the value when we close it. */
enum rmt_status settings_check_lifetime(struct settings_run *run, struct setting_change *change,
					struct rmt_error *err);
/* Once NVML has stopped, fails the changes whose GPU has stopped with it after all. */
void settings_confirm_lifetime(struct settings_run *run);

/* Lists the changes, and checks their values and the privilege. It changes nothing. */
enum rmt_status settings_check(struct settings_run *run, struct rmt_error *err);
/* After a failure, says how each setting stands that is not as it began. */
void settings_tell_remains(const struct caller *caller, const struct settings_outcome *outcome);

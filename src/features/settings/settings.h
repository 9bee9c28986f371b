// SPDX-License-Identifier: MIT
/* Changes settings on the chosen GPUs: all of them, or as far as possible none. */
#pragma once

#include "features/settings/steps.h"

struct settings_request {
	uint32_t given; /* a bit for each enum setting */
	struct setting_value values[SETTING_COUNT];
	bool is_dry_run;
	/*
	 * Goes on where scripts expect nvidia-smi to: it skips what a GPU does not support, narrows
	 * a lock to the GPU's range, and leaves the MIG mode of a busy GPU pending.
	 */
	bool is_lenient;
};

struct settings_outcome {
	struct targets targets;
	bool is_complete; /* nothing failed that the request could not skip */
	size_t count;
	struct setting_change changes[SETTING_COUNT * RMT_MAX_GPUS];
	const struct setting_change *cause; /* the one that failed the whole request, or NULL */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `change` */
#define FOR_EACH_CHANGE(change, outcome)                  \
	for (__auto_type change = &(outcome)->changes[0]; \
	     change < (outcome)->changes + (outcome)->count; change++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Parses the value that the option of this name gives a setting. */
enum rmt_status settings_request_add(struct settings_request *request, enum setting setting,
				     const char *option, const char *text, struct rmt_error *err);
/*
 * Checks every setting on every GPU, and then changes them and reads them back. After a failure or
 * Ctrl-C it undoes what it can, complains, and says how each setting stands. It returns only the
 * failure of a check, after which nothing has changed.
 */
enum rmt_status settings_change(struct caller *caller, const struct settings_request *request,
				struct settings_outcome *outcome, struct rmt_error *err);
/* Tells what the user must still do for the settings to take effect or to last. */
void settings_advise(const struct caller *caller, const struct settings_outcome *outcome);

/* Whether the setting has, or in a dry run would have, the value that was asked for. */
bool setting_change_holds(const struct setting_change *change);
/* Whether the state has a value that waits for a reset. */
bool setting_is_pending(const struct setting_state *state);

/* Whether the change gets a row: one that is only kept does not, unless keeping it failed. */
static inline bool setting_change_is_shown(const struct setting_change *change)
{
	return !change->is_only_kept ||
	       (change->result != CHANGE_NEEDLESS && change->result != CHANGE_NOT_TRIED);
}

static inline const struct gpu *gpu_of_change(const struct settings_outcome *outcome,
					      const struct setting_change *change)
{
	return &outcome->targets.inventory.gpus[change->position];
}

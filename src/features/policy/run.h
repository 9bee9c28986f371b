// SPDX-License-Identifier: MIT
/* Running a policy: at each tick it observes the machine, decides, acts and logs. */
#pragma once

#include "features/policy/decide.h"
#include "runtime/worker/caller.h"

/* Takes the decisions of a run. */
struct policy_log {
	/* `gpu` is NULL for a decision about no GPU. `error` is empty unless the action failed. */
	void (*add)(void *context, const struct decision *decision, const struct world_gpu *gpu,
		    const char *error);
	/* Writes out what was added. It sets `*is_closed` once nobody reads the log, which ends the
	 * run. */
	enum rmt_status (*flush)(void *context, bool *is_closed, struct rmt_error *err);
	void *context;
};

struct policy_request {
	struct caller *caller;
	const char *path; /* of the policy file, which SIGHUP has read again */
	bool is_dry_run;
	uint64_t evaluations; /* the run ends after this many; 0 for no limit */
	struct policy_log log;
};

/* Reads and parses a policy file. It touches no GPU. */
enum rmt_status policy_load(const char *path, struct policy *policy, struct rmt_error *err);
/*
 * Follows the rules until a signal or the request ends the run, and then undoes what they did to
 * channels. If an action has failed and no signal came, it sets the caller's `worst`.
 */
enum rmt_status policy_run(const struct policy_request *request, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* What the parts of `policy run` share: they look at the machine, and act on it. */
#pragma once

#include "command/invocation.h"
#include "features/policy/decide.h"
#include "features/policy/observe_gpus.h"
#include "runtime/worker/targets.h"

extern const struct command_option dry_run_option;

enum rmt_status policy_load(const char *path, struct policy *policy, struct rmt_error *err);
enum rmt_status policy_run(struct invocation *call, struct rmt_error *err);

/* Start it zeroed, with `call` set. It is too large for a stack. */
struct observer {
	struct invocation *call;
	struct world world;
	struct targets targets;
	struct monitor monitor;
	bool has_told_of_limit;
};

/* Finds the GPUs anew, and sets those of each rule. After a failure, it goes on as before. */
enum rmt_status observer_bind(struct observer *observer, struct policy *policy,
			      struct rmt_error *err);
void observe_objects(struct observer *observer, bool and_channels);

/* Takes the rows of a command that the policy has run. */
typedef void policy_row_taker(const struct rows *rows, struct row *row, void *context);
/* `options` has a name and a value for each, and ends in NULL. A complaint is a failure. */
enum rmt_status policy_call(struct invocation *outer, const struct command *command,
			    const char *const *options, policy_row_taker *take, void *context,
			    struct rmt_error *err);
enum rmt_status policy_act(struct invocation *call, const struct world *world,
			   struct decision *decision, struct rmt_error *err);

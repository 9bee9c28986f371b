// SPDX-License-Identifier: MIT
/* What stands in the way of a reset. */
#pragma once

#include "features/reset/persistence.h"
#include "features/reset/state.h"
#include "lib/host/pci_reset.h"
#include "runtime/aside/openers.h"

struct reset_plan {
	struct gpu gpu;
	struct pci_reset_facts pci;
	bool resets_the_bus; /* the driver asks for that, and Linux would try another way first */
	struct persistence persistence;
	char leaving[160]; /* those who step aside, by name; empty if there are none */
};

static inline bool reset_ends_persistence(const struct reset_plan *plan)
{
	return plan->persistence.is_legacy || plan->persistence.is_daemons;
}

/*
 * Makes every check, complains of each obstacle, and completes a plan that has its GPU and legacy
 * persistence. It changes nothing. Returns whether the reset may go ahead. Without `is_privileged`,
 * what only root can see is left out.
 */
bool reset_check(struct caller *caller, const struct view *before, bool is_privileged,
		 struct reset_plan *plan);
/* Fails if one of the openers would neither step aside nor leave with the persistence mode. */
enum rmt_status reset_refuse_users(const struct reset_plan *plan, const struct openers *openers,
				   struct rmt_error *err);
/*
 * Waits for rmtool's own processes to close the GPU, and fails unless nothing else has it open. It
 * may hang, so it is for a worker. `may_be_persistent` is set for a GPU that runs on with no user,
 * and is too sick to tell whether persistence is the cause.
 */
enum rmt_status reset_await_free_gpu(const struct caller *caller, const struct reset_plan *plan,
				     bool *may_be_persistent, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* What stands in the way of a reset. */
#pragma once

#include "features/reset/state.h"
#include "lib/host/pci_reset.h"

struct reset_plan {
	struct gpu gpu;
	struct pci_reset_facts pci;
	bool resets_the_bus; /* the driver asks for that, and Linux would try another way first */
	/* It answers that it has no persistence mode, so it stops when its last user has gone. */
	bool must_stop;
	char leaving[160]; /* those who step aside, by name; empty if there are none */
};

/*
 * Makes every check, and complains of each obstacle. It changes nothing. Returns whether the reset
 * may go ahead. Without `is_privileged`, what only root can see is left out.
 */
bool reset_check(struct caller *caller, const struct view *before, bool is_privileged,
		 struct reset_plan *plan);
/*
 * Waits for rmtool's own processes to close the GPU, and fails unless nothing else has it open. It
 * may hang, so it is for a worker.
 */
enum rmt_status reset_await_free_gpu(const struct caller *caller, const struct reset_plan *plan,
				     struct rmt_error *err);

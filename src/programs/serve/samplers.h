// SPDX-License-Identifier: MIT
/* A crew for the GPUs that are here now. It is replaced when they change. Main thread only. */
#pragma once

#include "runtime/monitor/user_watch.h"

/* A worker of an earlier crew that has not ended yet. */
struct straggler {
	struct worker worker;
	bool is_nvml;
	struct pci_address address;
};

/* Start it zeroed. */
struct samplers {
	struct sampler_pool pool; /* it has no board between two crews */
	struct user_watch users;
	bool is_released, driver_answers;
	struct rmt_error driver_error; /* why the latest scan found no GPU to use */

	struct worker_call scanner;
	bool has_said_released;
	uint64_t fingerprint; /* of the host, as it was before the scan */
	int64_t next_look, patience;
	struct retries retries;
	struct rmt_error said;
	size_t straggler_count;
	struct straggler stragglers[2 * RMT_MAX_GPUS + 2];
};

/* Looks after the workers. Returns true if there is a new crew. */
bool samplers_tend(struct samplers *samplers, int64_t now);
/* Whether every GPU has given its first reading, or has passed its deadline. */
bool samplers_have_settled(const struct samplers *samplers);
/* Closes all GPUs, or opens them again. */
void samplers_release(struct samplers *samplers, bool is_released);
void samplers_stop(struct samplers *samplers);

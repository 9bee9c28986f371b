// SPDX-License-Identifier: MIT
/* Keeps the server's monitor on the GPUs that are here now, as they change. Main thread only. */
#pragma once

#include "runtime/monitor/monitor.h"

struct samplers {
	struct monitor monitor; /* stopped during a scan, and while the GPUs are released */
	bool is_released, driver_answers;

	struct worker_call scanner;
	bool has_said_released;
	uint64_t fingerprint; /* of the host, as it was before the scan */
	int64_t next_look, patience;
	struct retries retries;
	struct rmt_error said;
};

/* Opens the monitor with the server's options. The first samplers_tend() looks for GPUs. */
enum rmt_status samplers_open(struct samplers *samplers, struct rmt_error *err);
/* Looks after the workers and the scans. Returns true if it has started the monitor anew. */
bool samplers_tend(struct samplers *samplers, int64_t now);
/* Returns whether every GPU has given its first reading, or has passed its deadline. */
bool samplers_have_settled(const struct samplers *samplers);
/* Closes all GPUs if `is_released`, and otherwise lets them be opened again. */
void samplers_release(struct samplers *samplers, bool is_released);
/* Ends the workers and closes the monitor. */
void samplers_close(struct samplers *samplers);

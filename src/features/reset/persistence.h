// SPDX-License-Identifier: MIT
/*
 * Persistence keeps a GPU running, which would hide its real users, and nvidia-persistenced would
 * hold up the unbind. A reset therefore turns it off, and on again afterwards.
 */
#pragma once

#include "runtime/worker/targets.h"

struct persistence {
	bool is_known; /* the GPU has answered */
	bool is_legacy; /* the driver's own mode is on */
	bool is_daemons; /* nvidia-persistenced's mode is on, and NVML can reach it */
};

/*
 * Asks every GPU for its legacy mode, by position. Those that hang are marked in `targets`, so that
 * NVML is not started: it would hang with the other GPUs open.
 */
enum rmt_status persistence_read_all(struct caller *caller, struct targets *targets,
				     struct persistence out[RMT_MAX_GPUS], struct rmt_error *err);
/* Sets the legacy mode, in a worker that keeps the GPU running until worker_call_free(). */
enum rmt_status persistence_set_legacy(struct worker_call *worker, const struct caller *caller,
				       const struct gpu *gpu, bool on, struct rmt_error *err);
/* Sets the daemon's mode through NVML, and reads it back. */
enum rmt_status persistence_set_daemons(const struct caller *caller, const struct gpu *gpu, bool on,
					struct rmt_error *err);

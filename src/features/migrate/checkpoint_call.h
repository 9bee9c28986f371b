// SPDX-License-Identifier: MIT
/*
 * CUDA's checkpoint calls, made in a worker. One worker serves a whole migration, because CUDA
 * takes seconds to start, and that must not add to the time for which the moved process stands
 * still.
 */
#pragma once

#include "lib/vendor/cuda.h"
#include "runtime/worker/worker_call.h"

/*
 * Does cuda_checkpoint() in `worker`, which it starts if that is idle. After a timeout or the
 * worker's death, the next call gets a new worker, so that the migration can still be undone.
 * End it with worker_call_free().
 */
enum rmt_status checkpoint_call(struct worker_call *worker, const struct checkpoint_step *step,
				int64_t deadline, int *state, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/*
 * One worker for all of a command's checkpoint calls. CUDA takes seconds to start in a process,
 * which must not fall into the time in which the subject stands still.
 */
#pragma once

#include "lib/vendor/cuda.h"
#include "runtime/worker/worker.h"

/* Start it zeroed. */
struct checkpointer {
	struct worker worker;
	struct checkpoint_desk *desk;
};

/* As cuda_checkpoint(). After a timeout or the worker's death, the next call gets a new worker. */
enum rmt_status checkpointer_call(struct checkpointer *checkpointer,
				  const struct checkpoint_step *step, int64_t deadline, int *state,
				  struct rmt_error *err);
void checkpointer_end(struct checkpointer *checkpointer);

// SPDX-License-Identifier: MIT
/*
 * One worker that keeps NVML started while the front makes a change, step by step. The GPUs thus
 * stay running between the steps, and the front knows which step it was if one hangs.
 */
#pragma once

#include "lib/vendor/nvml.h"
#include "runtime/worker/targets.h"

struct nvml_session {
	struct worker_call worker;
	const struct targets *targets;
	bool is_broken; /* a step hung or its worker died, so no further one can be made */
};

enum {
	NVML_STEP_DATA_SIZE = 24576 /* a MIG layout is the largest */
};

/* A step runs in the worker. `data` is a copy of what the front gave, and is copied back. */
typedef enum rmt_status nvml_step(const struct nvml *nvml, nvml_device device, void *data,
				  struct rmt_error *err);

/* Starts NVML where its rule allows that. `targets` must outlive the session. */
enum rmt_status nvml_session_open(struct nvml_session *session, const struct caller *caller,
				  const struct targets *targets, struct rmt_error *err);
/*
 * Runs a step on the GPU at `position` of the inventory. Pointers in `data` may point only to
 * static data. It is copied back even if the step fails, unless the session breaks.
 */
enum rmt_status nvml_session_run(struct nvml_session *session, size_t position, nvml_step *step,
				 void *data, size_t size, struct time_limits limits,
				 struct rmt_error *err);
/* Stops NVML, and waits until it has closed the GPUs. Safe after a failure, and to call twice. */
void nvml_session_close(struct nvml_session *session, const struct caller *caller);

/* Describes a code that NVML returned, as "WHAT: CAUSE (NVML_ERROR_...)". NVML_OK gives RMT_OK. */
enum rmt_status nvml_explain(int result, const char *what, struct rmt_error *err);

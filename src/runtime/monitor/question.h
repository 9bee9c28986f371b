// SPDX-License-Identifier: MIT
/* Asks each chosen GPU one thing: through RM in the GPU's worker, or else through NVML. */
#pragma once

#include "lib/host/process.h"
#include "lib/vendor/nvml.h"
#include "runtime/worker/targets.h"

/* What a question works with, in a worker. */
struct asking {
	const struct rm_device *device; /* NULL when NVML is to be asked instead */
	const struct nvml *nvml;
	nvml_device handle;
	const struct inventory *inventory;
	const void *context;
	void *answer; /* zeroed at first */
	struct scan_progress progress; /* renews the deadline */
};

struct question {
	/* After RMT_ERR_NOT_FOUND from RM, which an old driver gives, it is called again for NVML.
	 */
	enum rmt_status (*ask)(const struct asking *asking, struct rmt_error *err);
	size_t answer_size;
	bool needs_nvml; /* RM's way is not public */
};

/* By position in the inventory. */
struct answers {
	const void *of[RMT_MAX_GPUS]; /* NULL where there is a gap */
	enum rmt_gap gaps[RMT_MAX_GPUS];
	struct worker_call rm, nvml;
};

/*
 * Gets the answers, and updates the targets' states and errors. What a GPU does not support is only
 * a gap. Call answers_free() afterwards, even after a failure.
 */
enum rmt_status question_ask(struct caller *caller, struct targets *targets,
			     const struct question *question, const void *context,
			     struct answers *out, struct rmt_error *err);
void answers_free(struct answers *answers);

/*
 * For a front that does other things meanwhile: starts a worker that asks only NVML about the GPUs
 * at these positions. Call it only if nvml_rule.h finds no obstacle.
 */
enum rmt_status question_start_nvml(struct worker_call *call, const struct caller *caller,
				    const struct inventory *inventory, uint32_t positions,
				    const struct question *question, const void *context,
				    struct rmt_error *err);
/* Returns one GPU's answer once that worker has succeeded, or NULL and its gap. */
const void *question_nvml_answer(const struct worker_call *call, const struct question *question,
				 unsigned position, enum rmt_gap *gap);

// SPDX-License-Identifier: MIT
/* Resets GPUs: Linux's PCI reset, with the driver unbound around it. */
#pragma once

#include "features/reset/steps.h"
#include "features/settings/change.h"

struct reset_report {
	const struct gpu *gpu;
	enum change_result result;
	const struct view *before;
	const struct view *after; /* NULL unless it was read again */
	struct reset_persistence persistence;
};

struct reset_request {
	bool is_dry_run;
	/* Is called once for each chosen GPU, when that is over. */
	void (*report)(const struct reset_report *report, void *context);
	void *context;
};

/*
 * Resets the caller's GPUs one after another, and stops at the first failure. It begins only if
 * every one passes its checks. What is wrong with a single GPU is a complaint. If it has
 * changed nothing, it fails and reports no GPU.
 */
enum rmt_status reset_gpus(struct caller *caller, const struct reset_request *request,
			   struct rmt_error *err);

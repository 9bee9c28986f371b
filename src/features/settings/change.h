// SPDX-License-Identifier: MIT
/* The rules that every change of a GPU follows: settings, resets and MIG instances. */
#pragma once

#include "runtime/worker/targets.h"

/* As `caller->devices` of a change, this chooses every GPU. */
#define ALL_GPUS "all"
/* Whether the text is ALL_GPUS, in any case and with any space around it. */
bool names_all_gpus(const char *devices);

/*
 * As targets_find(), but it never guesses: with several GPUs, `caller->devices` must name some, or
 * be ALL_GPUS. A chosen GPU may still be asleep, lost or hung.
 */
enum rmt_status change_find_gpus(struct caller *caller, struct targets *targets,
				 struct rmt_error *err);
/*
 * Fails with RMT_ERR_NO_PERMISSION unless the driver takes the caller for an administrator. A dry
 * run gets a remark instead, and goes on. `what` begins the message, as in "a reset".
 */
enum rmt_status change_check_privilege(const struct caller *caller, const char *what,
				       bool is_dry_run, struct rmt_error *err);
/* Returns the limits for a call that changes a GPU, which may take as long as starting one. */
struct time_limits change_time_limits(const struct caller *caller);

/* How one part of a change stands in the end. */
enum change_result {
	CHANGE_NOT_TRIED, /* an earlier part failed */
	CHANGE_PLANNED, /* in a dry run */
	CHANGE_NEEDLESS, /* it was so already */
	CHANGE_DONE, /* and read back */
	CHANGE_ACCEPTED, /* by the driver, which cannot report the value */
	CHANGE_PENDING, /* until the GPU is reset */
	CHANGE_FAILED,
	CHANGE_UNDONE, /* because a later part failed */
	CHANGE_UNKNOWN, /* the call hung, or its effect could not be read */
};

/* Returns the result as rows spell it, such as "not_tried". */
const char *change_result_name(enum change_result result);

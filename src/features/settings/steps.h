// SPDX-License-Identifier: MIT
/* The calls of NVML that check, read and write one setting of one GPU. They run in its session. */
#pragma once

#include "features/settings/change.h"
#include "features/settings/nvml_session.h"
#include "features/settings/values.h"

struct setting_state {
	bool is_known;
	struct setting_value current, pending; /* they differ only while a reset is due */
};

/* One setting on one GPU. It is the `data` of each step. */
struct setting_change {
	enum setting setting;
	size_t position; /* of the GPU, in the inventory */
	struct setting_value wanted; /* the check fills in a default's numbers */
	struct setting_value written; /* by the latest write: what is wanted, or the old value */
	struct setting_state old, now;
	bool has_range;
	unsigned least, most; /* what the GPU allows for a power limit or a lock */
	int activation; /* NVML's reason why a MIG mode is only pending */

	/* Only the front uses the rest. */
	bool is_only_kept; /* nobody asked for it, but a new MIG mode could drop its value */
	bool was_written;
	bool lacks_persistence; /* the GPU will have none, and the user is to be told */
	bool lets_gpu_stop; /* a new MIG mode: those who kept the GPU running must close it */
	enum rmt_status failure;
	enum change_result result;
};

/*
 * Reads `old`, the default and the range, and fails if the GPU cannot have the setting. Whether the
 * value lies in the range is left to the front.
 */
nvml_step setting_check;
/* Reads `now`. */
nvml_step setting_read;
/* Gives the GPU the value in `written`. */
nvml_step setting_write;

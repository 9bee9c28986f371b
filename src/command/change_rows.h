// SPDX-License-Identifier: MIT
/* The options and rows that the commands which change a GPU have in common. */
#pragma once

#include "command/invocation.h"
#include "features/settings/change.h"

/* This --device also takes "all". It reaches change_find_gpus() through the caller. */
extern const struct command_option change_device_option, change_dry_run_option;
#define CHANGE_OPTIONS \
	&change_device_option, &change_dry_run_option, OUTPUT_OPTIONS, WAITING_OPTIONS

extern const struct field change_fields[];
#define CHANGE_TABLE_COLUMNS "index,setting,old,new,pending,result"

struct change_row {
	const char *setting; /* what was to change, such as "power_limit" */
	/* Each is NULL or empty if it is unknown, or there is none. */
	const char *old, *new, *pending;
	enum change_result result;
};

/* Adds a row of change_fields. */
struct row *add_change_row(struct invocation *call, const struct gpu *gpu,
			   const struct change_row *change);

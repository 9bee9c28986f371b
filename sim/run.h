// SPDX-License-Identifier: MIT
/* One run: its directory, machine, driver and environment, from set-up to clean-up. */
#pragma once

#include "lib/base/error.h"

#define MAX_RUN_FAULTS 256

struct run_options {
	const char *machine, *driver, *replay, *stats; /* each may be NULL */
	const char *faults[MAX_RUN_FAULTS + 1];
	size_t fault_count;
	bool admin;
	char **command;
};

/* Runs the command in a simulation, and cleans up after it. `err` must not be NULL. */
enum rmt_status run_command(const struct run_options *options, int *exit_status,
			    struct rmt_error *err);

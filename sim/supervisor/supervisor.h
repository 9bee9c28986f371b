// SPDX-License-Identifier: MIT
/* Runs a command whose system calls about GPUs are answered by a simulated machine and driver. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"
#include "sim/supervisor/driver.h"

/* Inside a run, this file holds the totals so far, as `--stats` writes them. */
#define SIM_STATS_FILE "/proc/rmtool-sim-stats"
/* This file exists only inside a replay, and holds the same totals. */
#define SIM_REPLAY_FILE "/proc/rmtool-sim-replay"

/* The exit statuses of a command that could not be started, as in a shell. */
enum {
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

struct sim_run {
	struct sim_machine *machine;
	struct sim_driver *driver;
	char **command;
	bool admin;
	FILE *stats; /* may be NULL */
};

/* Holds back the signals that end a run, so that one which comes early leaves nothing behind. */
void sim_block_signals(void);
/* Returns once the command has ended and every process that it left has been killed. */
enum rmt_status sim_supervise(const struct sim_run *run, int *exit_status, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* A program that runs while its GPUs are sampled and metered, as under `energy` and `profile`. */
#pragma once

#include "commands/monitor/watch.h"
#include "runtime/monitor/energy_meter.h"

/* The --interval of such a command. */
extern const struct command_option metering_interval_option;

/* It is too large for a stack. */
struct metered_run {
	struct watch watch;
	size_t gpu_count;
	struct view views[RMT_MAX_GPUS]; /* of the latest sample */
	struct energy_meter meters[RMT_MAX_GPUS];
	int64_t began, ended; /* of the program; 0 until then */
	bool is_complete; /* the meters need no further sample */
};

/*
 * Samples the GPUs until the program can start, which with an energy counter is when that has been
 * seen to move. After a failure, nothing is left open.
 */
enum rmt_status metered_run_open(struct metered_run *run, struct invocation *call,
				 struct store_settings readings, struct rmt_error *err);
/* Starts the meters at time `began`, and the program. After a failure, nothing is left open. */
enum rmt_status metered_run_start(struct metered_run *run, int64_t began, struct rmt_error *err);
/*
 * Waits for the next sample and meters it. Once the program's time is covered, it instead closes
 * the GPUs, stops the meters, sets the call's `program_status`, and returns false.
 */
bool metered_run_next(struct metered_run *run);

/* Sets a figure that was worked out from the series. One beyond all reason is a gap. */
void row_set_sum(struct rows *rows, struct row *row, const char *name, const struct series *series,
		 double sum);

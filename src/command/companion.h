// SPDX-License-Identifier: MIT
/*
 * Runs the user's program while rmtool watches it, as for `rmtool energy -- PROGRAM`. Signals and
 * the exit status pass through as if rmtool were not there. There is one such program at a time.
 */
#pragma once

#include "command/invocation.h"
#include "lib/base/output_file.h"

/* Saves the inherited signal actions for the program. Call it before any handler is set. */
void companion_prepare(void);
/*
 * Starts the program, and from then on passes signals on to it. If it cannot start, `*status` is
 * what a shell would exit with.
 */
enum rmt_status companion_start(char **words, int *status, struct rmt_error *err);
/* Returns when the program ended, or 0 while it runs. */
int64_t companion_end_time(void);
/* Waits for the program, and returns its exit status, or 128 + N after signal N. */
int companion_finish(void);
/* If a signal ended the program, ends this process with the same signal. */
void companion_share_fate(void);
/* Puts the report file in place. After a failed run, the older file is kept beside the new one. */
enum rmt_status companion_commit(struct invocation *call, struct output_file *file, bool has_failed,
				 struct rmt_error *err);

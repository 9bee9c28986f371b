// SPDX-License-Identifier: MIT
/* The one program that runs while rmtool watches, as if rmtool were not in between. */
#pragma once

#include "command/invocation.h"
#include "lib/base/output_file.h"

/* Call before any handler is set, so that the program inherits what rmtool did. */
void companion_prepare(void);
/*
 * From then on, signals that are sent to rmtool go to the program. After a failure, `*status` is
 * what a shell would exit with.
 */
enum rmt_status companion_start(char **words, int *status, struct rmt_error *err);
/* When it ended, or 0 while it runs. */
int64_t companion_end_time(void);
/* Waits for it, and returns its exit status, or 128 + N after signal N. */
int companion_finish(void);
/* If a signal ended it, ends this process with the same. */
void companion_share_fate(void);
/* Commits the report on it. After a failed run, an older file is kept beside the new one. */
enum rmt_status companion_commit(struct invocation *call, struct output_file *file, bool has_failed,
				 struct rmt_error *err);

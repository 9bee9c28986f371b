// SPDX-License-Identifier: MIT
/* The rule that no output replaces a file which the same command line still needs. */
#pragma once

#include "lib/base/error.h"

/* What a command uses beside its output. Any member may be NULL. */
struct file_uses {
	const char *input;
	char *const *program; /* and its arguments, ending in NULL */
};

/*
 * Keeps the outputs of this process, and of every rmtool that it starts, off a file, until this
 * process ends. The file need not exist yet. It changes the environment.
 */
void file_reserve(const char *path);
/*
 * RMT_ERR_ARGUMENT if `path` is, under any name, one of `uses`, a reserved file, this program, or
 * the file behind stdin, stdout or stderr.
 */
enum rmt_status file_check_unused(const char *path, struct file_uses uses, struct rmt_error *err);
/* The same for output that is added to an open descriptor: only `input` is in its way. */
enum rmt_status descriptor_check_unused(int fd, const char *input, struct rmt_error *err);

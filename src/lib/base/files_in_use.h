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
 * Forbids this process, and every rmtool that it starts, to write output to `path` for as long as
 * this process runs. The file need not exist yet. The call changes the environment.
 */
void file_reserve(const char *path);
/*
 * RMT_ERR_ARGUMENT if `path` is, under any name, one of `uses`, a reserved file, this program, or
 * the file behind stdin, stdout or stderr.
 */
enum rmt_status file_check_unused(const char *path, struct file_uses uses, struct rmt_error *err);
/* RMT_ERR_ARGUMENT if output that is appended to `fd` would go into the file `input`. */
enum rmt_status descriptor_check_unused(int fd, const char *input, struct rmt_error *err);

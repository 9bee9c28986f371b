// SPDX-License-Identifier: MIT
/* All use of sysfs and procfs goes through here. Each call returns 0 or a negative errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A file that exists only inside the simulator. */
#define SIMULATOR_MARK "/proc/rmtool-sim"

/*
 * Reads a whole file and cuts its final newline. `out` is always terminated: after -EFBIG it holds
 * as much as fits, and after any other failure nothing.
 */
int host_read(const char *path, char *out, size_t size);
/* Reads a file of one number. Returns it, or a negative errno: -EINVAL if over `largest`. */
int64_t host_read_number(const char *path, uint32_t largest);
/* Follows every link, as realpath() does. */
int host_resolve(const char *path, char out[PATH_MAX]);
/* Reads one link, and follows none. */
int host_read_link(const char *path, char *out, size_t size);
/* Visits the names that do not start with a dot, in byte order, until `visit` returns false. */
int host_list(const char *folder, bool (*visit)(const char *name, void *context), void *context);
/* Whether the path exists. */
int host_access(const char *path);
/* Whether this process may open it to read and write. Opens nothing. */
int host_may_open(const char *path);
/* Whether this process may write to it. Opens nothing. */
int host_may_write(const char *path);
/* Gives an attribute a new value, in one write. */
int host_write(const char *path, const char *text);

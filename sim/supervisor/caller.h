// SPDX-License-Identifier: MIT
/* Looking into the process that made a system call. */
#pragma once

#include "sim/supervisor/state.h"

/* Copies a path from the caller's memory. Returns false if it cannot be read. */
bool caller_read_path(const struct sim_caller *caller, uint64_t address, char path[PATH_MAX]);
/* Gives what /proc shows for a descriptor, or for the working directory if `fd` is AT_FDCWD. */
bool caller_fd_target(const struct sim_caller *caller, int fd, char target[PATH_MAX]);
/* Returns our own duplicate of one of the caller's descriptors, or -1. */
int caller_borrow_fd(const struct sim_caller *caller, int fd);
/* Returns the open node whose descriptor /proc shows as `target`, or NULL. */
struct sim_file *file_by_target(struct supervisor *supervisor, const char *target);

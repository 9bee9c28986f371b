// SPDX-License-Identifier: MIT
/* The writable files of the simulated sysfs. */
#pragma once

#include "sim/supervisor/paths.h"

/* Only writes shorter than this are trapped. Whatever those files accept is. */
#define SHORT_WRITE_BYTES 128

/* Returns the mode of the writable file that a path has led to, or 0 for any other place. */
mode_t attribute_mode(const struct supervisor *supervisor, const struct resolved_path *place);
/* Checks whether the caller may write to such a file. Returns 0 or a negative errno. */
int attribute_check_write(const struct trapped_call *call);
/* Returns a descriptor of the file for the caller to write to, or -1 with errno set. */
int attribute_open(const struct resolved_path *place, int flags);
/* Whether a path that is not simulated is in the host's own tree of devices. */
bool is_host_device(const char *path);
struct syscall_answer answer_write(struct trapped_call *call);
struct syscall_answer answer_writev(struct trapped_call *call);
struct syscall_answer answer_utimensat(struct trapped_call *call);

// SPDX-License-Identifier: MIT
/* The server's stderr. A thread of its own writes it, so a reader that stalls holds up nobody. */
#pragma once

#include "lib/base/error.h"

/* Until then, and if it fails, each line is written by its caller. */
enum rmt_status log_start(struct rmt_error *err);
/* From any thread. A line that finds too many others waiting is dropped, and counted. */
void say(const char *line);
__attribute__((format(printf, 1, 2))) void sayf(const char *format, ...);
uint64_t log_dropped_lines(void);
/* Waits a moment for the lines that are not yet written. */
void log_flush(void);

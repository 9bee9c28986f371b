// SPDX-License-Identifier: MIT
/* The server's stderr. A thread of its own writes it, so a reader that stalls holds up nobody. */
#pragma once

#include "lib/base/error.h"

/* Starts the thread. Before that, or if it fails, each caller writes its own lines. */
enum rmt_status log_start(struct rmt_error *err);
/* Logs a line, from any thread. If too many are waiting, it is dropped and counted. */
void say(const char *line);
__attribute__((format(printf, 1, 2))) void sayf(const char *format, ...);
uint64_t log_dropped_lines(void);
/* Waits a moment for the lines that are not yet written. */
void log_flush(void);

// SPDX-License-Identifier: MIT
/* Writing to a reader that may have gone, or may have stopped reading. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

/* Whether the stream is a pipe or socket whose reader has gone, which is no error. */
bool output_is_unread(FILE *stream);
/* Flushes the stream. Fails unless everything was written or the reader has gone. */
enum rmt_status output_flush(FILE *stream, struct rmt_error *err);

/*
 * Waits until `fd` has room for a short write, even with SIGINT and SIGTERM blocked. Returns false
 * if one of them is pending while the reader takes nothing.
 */
bool output_await_room(int fd);

/* Names the one pipe beside stdout and stderr that output_stop_waiting() looks at; -1 for none. */
void output_set_extra_pipe(int fd);
/*
 * Keeps a stalled reader from holding up a process that `signal` has asked to end. From now on, a
 * stdout or stderr whose reader takes nothing for 200 ms is replaced by /dev/null. If the extra
 * pipe stalls, the process dies of the signal. Safe in a signal handler; it uses SIGALRM.
 */
void output_stop_waiting(int signal);

// SPDX-License-Identifier: MIT
/* Writing to a reader that may have gone, or may have stopped reading. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

/* Whether this is a pipe or socket that nobody reads any more. A write that fails so is no error.
 */
bool output_is_unread(FILE *stream);
/* Fails unless all was written or the reader has gone. */
enum rmt_status output_flush(FILE *stream, struct rmt_error *err);

/*
 * For a short write by a command that may have SIGINT and SIGTERM blocked. Waits until there is
 * room, and returns false if one of them is pending while the reader takes nothing.
 */
bool output_await_room(int fd);

/* Names the one pipe beside stdout and stderr that output_stop_waiting() looks at; -1 for none. */
void output_set_extra_pipe(int fd);
/*
 * For a process that this signal has asked to end. From now on, a stdout or stderr whose reader
 * takes nothing for 200 ms is replaced by /dev/null, so that the clean-up can go on. If the extra
 * pipe stalls, the process dies of the signal. A signal handler may call this. It uses SIGALRM.
 */
void output_stop_waiting(int signal);

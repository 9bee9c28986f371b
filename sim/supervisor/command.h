// SPDX-License-Identifier: MIT
/* The command of a run, and its signals. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* Starts the command under the filter, and gives its pid and the filter's listener. */
enum rmt_status command_start(char **command, bool admin, pid_t *pid, int *listener,
			      struct rmt_error *err);
/* Returns a signalfd for command_handle_signals(). */
int command_watch_signals(void);
/* Handles the pending signals. Returns true once the command has ended. */
bool command_handle_signals(int signals, pid_t command, int *exit_status);
void command_kill_descendants(void);

// SPDX-License-Identifier: MIT
#pragma once

#include "lib/base/error.h"

/*
 * Runs a program, found as a shell would, and gives what it printed, to be freed. A program that
 * is not there is RMT_ERR_NOT_FOUND.
 */
enum rmt_status capture_output(const char *const *command, char **output, struct rmt_error *err);

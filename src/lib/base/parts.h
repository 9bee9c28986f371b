// SPDX-License-Identifier: MIT
/* The programs and modules that are loaded only when needed, so that they never slow a start. */
#pragma once

#include <limits.h>

#include "lib/base/error.h"

/*
 * Finds one, such as "sim/rmtool-sim", near this code: in the build folder or an installed tree.
 * The message for one that is absent says what to install.
 */
enum rmt_status part_find(const char *name, char path[PATH_MAX], struct rmt_error *err);
/* Loads a module for good, and finds a symbol in it. */
enum rmt_status part_load(const char *name, const char *symbol, void **found,
			  struct rmt_error *err);

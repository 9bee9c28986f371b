// SPDX-License-Identifier: MIT
/*
 * The helper programs and modules, which are loaded only when needed so that they never slow a
 * start. Each lies at a fixed path relative to rmtool or librmtool, so an installed tree can be
 * moved. A build folder has symbolic links at the same relative paths.
 */
#pragma once

#include <limits.h>

#include "lib/base/error.h"

enum part {
	PART_CONTROLS,
	PART_CUDATRACE,
	PART_RECORD,
	PART_TOP,
	PART_POLICY,
	PART_SERVE,
	PART_PUSH,
	PART_GRPC,
	PART_FLEET,
	PART_DISK,
	PART_SIMULATOR,
};

/* Tells a helper program where rmtool is, so that it finds parts too. `path` must stay valid. */
void parts_set_program(const char *path);
/* Writes the part's absolute path. If the part is absent, the error says what to install. */
enum rmt_status part_find(enum part part, char path[PATH_MAX], struct rmt_error *err);
/* Loads a module, which stays loaded until the process ends, and finds a symbol in it. */
enum rmt_status part_load(enum part part, const char *symbol, void **found, struct rmt_error *err);

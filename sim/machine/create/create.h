// SPDX-License-Identifier: MIT
/* Creating the machine of a run. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"

#define SIM_DEFAULT_MACHINE "h100-x8"
#define SIM_DEFAULT_DRIVER "580.142"

struct sim_builtin {
	const char *name, *summary;
	void (*define)(struct sim_machine *machine);
};

extern const struct sim_builtin sim_builtins[]; /* ends with a NULL name */

/*
 * Loads a built-in machine or an `nvidia-smi -q -x` file (NULL: the default machine) into the
 * existing, absolute `run_dir`, and writes its host tree there. `driver` is a version such as
 * "580.142", or NULL for the file's own or the default.
 */
int sim_machine_create(const char *run_dir, const char *name_or_file, const char *driver,
		       struct sim_machine **out, struct rmt_error *err);
/* Describes the machine from an `nvidia-smi -q -x` file. */
int sim_smi_load(struct sim_machine *machine, const char *path, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* The run's library directory, which holds the stand-ins under the vendor's names. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"

/* Put run_dir + SIM_LIBRARY_DIR first on the command's LD_LIBRARY_PATH. */
#define SIM_LIBRARY_DIR "/lib"

/* Fills the library directory from `vendor_dir`, which holds the built stand-ins. */
int sim_libraries_prepare(struct sim_machine *machine, const char *vendor_dir,
			  struct rmt_error *err);
/* Installs or hides each library, as the faults now ask. */
int sim_libraries_update(const struct sim_machine *machine, struct rmt_error *err);

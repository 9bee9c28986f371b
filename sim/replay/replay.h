// SPDX-License-Identifier: MIT
/* A driver that answers from a recording, as docs/diagnose/recordings.md describes. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"
#include "sim/supervisor/driver.h"

/* Reads and checks a whole recording, and gives the driver that replays it. */
enum rmt_status replay_load(const char *path, struct sim_driver **out, struct rmt_error *err);
/*
 * Gives the run a machine with no GPU, which only keeps its totals and says which NVML to install.
 * The driver owns it.
 */
enum rmt_status replay_prepare_machine(struct sim_driver *driver, const char *run_dir,
				       struct sim_machine **out, struct rmt_error *err);

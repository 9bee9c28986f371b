// SPDX-License-Identifier: MIT
/* Which driver's numbers and layouts a run uses. */
#pragma once

#include "sim/machine/machine.h"

struct abi;

/*
 * Returns the table of the run's driver. A branch without one gets the made-up driver's, since its
 * real layouts are unknown.
 */
const struct abi *sim_played_abi(const struct sim_machine *machine);
/* Whether the run uses the table of the made-up driver. */
bool sim_driver_is_made_up(const struct sim_machine *machine);
/* Whether the driver is older than every table. Only its version and its cards are simulated. */
bool sim_driver_predates_tables(const struct sim_machine *machine);

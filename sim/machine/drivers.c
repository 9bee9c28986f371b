// SPDX-License-Identifier: MIT
/* Which facts of a driver a run is played with. */
#include "sim/machine/drivers.h"
#include "lib/base/abi.h"

extern const struct abi_tables sim_abi_tables;

const struct abi *sim_played_abi(const struct sim_machine *machine)
{
	const struct abi *abi = abi_for_version(&sim_abi_tables, machine->driver_version);
	if (!abi)
		return &sim_abi_tables.drivers[0];
	/* The made-up driver is the last. */
	return abi->branch == machine->driver_branch
		       ? abi
		       : &sim_abi_tables.drivers[sim_abi_tables.driver_count - 1];
}

bool sim_driver_predates_tables(const struct sim_machine *machine)
{
	return !abi_for_version(&sim_abi_tables, machine->driver_version);
}

bool sim_driver_is_made_up(const struct sim_machine *machine)
{
	return sim_played_abi(machine)->index == sim_abi_tables.driver_count - 1;
}

// SPDX-License-Identifier: MIT
/* The last step of many faults: bringing the host tree or the readings up to date. */
#include "sim/machine/faults/refresh.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/host/host.h"

int fault_update_host(const struct fault *fault, struct rmt_error *err)
{
	return sim_host_update(fault->machine, err) < 0 ? -1 : fault_show_processes(fault, err);
}

int fault_change_pace(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	sim_readings_change_pace(fault->machine);
	return 0;
}

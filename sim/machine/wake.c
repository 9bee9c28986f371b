// SPDX-License-Identifier: MIT
/* Waking, which any process of the run may cause (rmapi.c and dynamic-power.c in the driver). */
#include "sim/machine/internal.h"

void sim_gpu_wake(struct sim_machine *machine, struct sim_gpu *gpu)
{
	gpu->state.idle_since_ns = sim_now_ns();
	if (!atomic_exchange(&gpu->state.asleep, false))
		return;
	machine->stats.wakeups++;
	gpu->state.woken = true;
}

void sim_wake_for_call(struct sim_machine *machine)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (machine->gpus[i].state.started && sim_gpu_can_sleep(&machine->gpus[i]))
			sim_gpu_wake(machine, &machine->gpus[i]);
}

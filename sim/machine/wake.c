// SPDX-License-Identifier: MIT
/* Whether a GPU runs and is awake (rmapi.c and dynamic-power.c in the driver). */
#include "sim/machine/wake.h"
#include "sim/machine/attach.h"
#include "sim/machine/processes.h"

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

void sim_gpu_settle(struct sim_gpu *gpu)
{
	bool held_by_processes = sim_process_count(gpu) > 0 && !gpu->state.persistence_off;
	bool started = sim_gpu_is_open(gpu) || sim_gpu_persistent(gpu) || held_by_processes;
	if (atomic_exchange(&gpu->state.started, started) && !started)
		sim_settings_end_with_gpu(&gpu->settings);
	if (started)
		gpu->state.ever_started = true;
}

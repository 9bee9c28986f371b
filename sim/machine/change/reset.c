// SPDX-License-Identifier: MIT
/* What a GPU and its driver forget at a restart and at a reset. */
#include <string.h>

#include "sim/machine/change/mig.h"
#include "sim/machine/change/reset.h"
#include "sim/machine/condition.h"
#include "sim/machine/processes.h"

void sim_gpu_restart(struct sim_machine *machine, struct sim_gpu *gpu)
{
	struct sim_gpu_state *state = &gpu->state;
	state->own_processes_gone = state->restarted = true;
	state->added_process_count = 0;
	state->process_bytes = sim_process_bytes_added(gpu, NULL);
	state->uuid_logged = state->retirement_pending = false;
	memset(state->volatile_ecc_errors, 0, sizeof(state->volatile_ecc_errors));
	if (state->recovery == SIM_RECOVERY_DRAIN_P2P)
		state->recovery = SIM_RECOVERY_NONE;
	sim_settings_end_with_gpu(&gpu->settings);
	sim_readings_restart(machine, gpu);
}

static void apply_pending_modes(struct sim_gpu *gpu)
{
	struct sim_ecc ecc = sim_gpu_ecc(gpu);
	if (sim_has(ecc.pending_enabled) && ecc.pending_enabled != ecc.enabled) {
		gpu->settings.ecc = gpu->settings.pending_ecc = ecc.pending_enabled;
		gpu->state.ecc_off = false;
	}
	sim_mig_destroy_all(gpu);
	gpu->mig.enabled = sim_or(gpu->mig.pending_enabled, gpu->mig.enabled);
}

/* The driver logs no Xid 154 for the recovery action that a GPU starts with (gpu.c). */
void sim_gpu_reset(struct sim_machine *machine, struct sim_gpu *gpu)
{
	struct sim_gpu_state *state = &gpu->state;
	sim_gpu_restart(machine, gpu);
	apply_pending_modes(gpu);
	state->was_reset = true;
	state->hung = false;
	if (state->nvml_diagnosis == SIM_NVML_RESET_REQUIRED)
		state->nvml_diagnosis = SIM_NVML_SOUND;
	sim_link_errors_restart(gpu);
	state->remapped_rows[false] += atomic_exchange(&state->remap_pending, false);
	if (state->recovery != SIM_RECOVERY_REBOOT)
		state->recovery = SIM_RECOVERY_NONE;
}

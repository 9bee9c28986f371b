// SPDX-License-Identifier: MIT
/* The processes on a GPU, and what they use of it. */
#pragma once

#include "sim/machine/gpu.h"

struct sim_machine;

static inline const struct sim_process *sim_processes_begin(const struct sim_gpu *gpu)
{
	return gpu->processes + (gpu->state.own_processes_gone ? gpu->own_process_count : 0);
}

/* Returns the first listed process at or after this entry, or NULL. */
static inline const struct sim_process *sim_skip_ended(const struct sim_gpu *gpu,
						       const struct sim_process *process)
{
	const struct sim_process *real = gpu->processes + SIM_FIRST_CUDA_PROCESS;
	const struct sim_process *gap =
		gpu->processes + gpu->own_process_count + gpu->state.added_process_count;
	for (; sim_gpu_usable(gpu) && process < real + SIM_MAX_CUDA_PROCESSES; process++) {
		if (process >= gap && process < real)
			process = real;
		if (!process->ended && (process < real || process->real))
			return process;
	}
	return NULL;
}

#define SIM_FOR_EACH_PROCESS(process, gpu)                                                        \
	for (const struct sim_process *(process) = sim_skip_ended(gpu, sim_processes_begin(gpu)); \
	     (process); (process) = sim_skip_ended(gpu, (process) + 1))

static inline uint32_t sim_process_count(const struct sim_gpu *gpu)
{
	uint32_t count = 0;
	SIM_FOR_EACH_PROCESS(process, gpu)
		count++;
	return count;
}

/* How a GPU's load is divided among its processes. */
struct sim_shares {
	double asked, of_each_sharer; /* percent; all together may ask for more than 100 */
};

/* Returns the listed process with this pid, or NULL. */
const struct sim_process *sim_find_process(const struct sim_gpu *gpu, uint32_t pid);
/* Divides the load. Processes with no percentage of their own share what the others leave. */
struct sim_shares sim_shares_of(const struct sim_gpu *gpu, sim_value load_percent);
/* Returns the process's part of the time that the GPU is busy, from 0 to 1. */
double sim_process_share(const struct sim_process *process, struct sim_shares shares);
/*
 * Returns the pid that a utilisation sample names. The firmware gives host pids, and only the
 * control translates them (kern_perf_ctrl.c).
 */
uint32_t sim_sampled_pid(const struct sim_machine *machine, const struct sim_process *process,
			 bool by_control);
/*
 * Returns how much more video memory the processes hold than at the start of the run, in one MIG
 * instance or, for NULL, in all.
 */
int64_t sim_process_bytes_added(const struct sim_gpu *gpu, const struct sim_mig_instance *instance);
/* Changes a reading by the load that the processes ask for. */
void sim_apply_process_use(const struct sim_gpu *gpu, struct sim_reading *reading);
/* Returns a process's part of a percentage, rounded. */
unsigned sim_part_of(sim_value percent, double share);

/* Gives the accounted processes one by one. Start `next` at 0. Returns false after the last. */
bool sim_next_accounted(const struct sim_machine *machine, const struct sim_gpu *gpu,
			uint32_t *next, struct sim_accounted *out);
bool sim_find_accounted(const struct sim_machine *machine, const struct sim_gpu *gpu, uint32_t pid,
			struct sim_accounted *out);
/* Returns the wall time at which every accounted process started: when the driver was loaded. */
uint64_t sim_accounted_start_us(const struct sim_machine *machine);

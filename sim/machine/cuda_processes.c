// SPDX-License-Identifier: MIT
/* The run's own CUDA processes, as the rest of the machine sees them. */
#include <errno.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "sim/machine/machine.h"

#define FULL_PERCENT 100
#define SHORTEST_SAMPLE_NS (20 * NS_PER_MS)

void sim_cuda_start(struct sim_cuda *cuda)
{
	pthread_mutexattr_t shared;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
	for (size_t i = 0; i < COUNT(cuda->processes); i++) {
		pthread_mutex_init(&cuda->processes[i].alive, &shared);
		pthread_mutex_init(&cuda->processes[i].asking, &shared);
		pthread_mutex_init(&cuda->hanging[i], &shared);
	}
	pthread_mutexattr_destroy(&shared);
}

struct sim_process *sim_cuda_entry(struct sim_machine *machine,
				   const struct sim_cuda_process *process, struct sim_gpu *gpu)
{
	return &gpu->processes[SIM_FIRST_CUDA_PROCESS + (process - machine->cuda.processes)];
}

void sim_cuda_leave(struct sim_machine *machine, struct sim_cuda_process *process,
		    struct sim_gpu *gpu)
{
	struct sim_process *entry = sim_cuda_entry(machine, process, gpu);
	if (!entry->pid)
		return;
	entry->ended = true;
	gpu->state.video_bytes -= entry->memory_bytes;
	gpu->state.heap_changes++;
	entry->memory_bytes = 0;
	process->busy_ns[gpu->index] = 0;
}

/* True, with `alive` held, unless the slot's process lives. */
static bool take_slot(struct sim_machine *machine, struct sim_cuda_process *process)
{
	int result = pthread_mutex_trylock(&process->alive);
	if (result != EOWNERDEAD)
		return result == 0;
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		sim_cuda_leave(machine, process, &machine->gpus[i]);
	process->pid = 0;
	process->state = SIM_CUDA_RUNNING;
	process->contexts = process->held_calls = 0;
	pthread_mutex_consistent(&process->alive);
	return true;
}

void sim_cuda_reap(struct sim_machine *machine)
{
	for (size_t i = 0; i < COUNT(machine->cuda.processes); i++) {
		struct sim_cuda_process *process = &machine->cuda.processes[i];
		if (process->pid && take_slot(machine, process))
			pthread_mutex_unlock(&process->alive);
	}
}

struct sim_cuda_process *sim_cuda_claim(struct sim_machine *machine)
{
	sim_cuda_reap(machine);
	for (size_t i = 0; i < COUNT(machine->cuda.processes); i++) {
		struct sim_cuda_process *process = &machine->cuda.processes[i];
		if (!take_slot(machine, process))
			continue;
		process->answered = process->asked;
		process->thread_id = gettid();
		process->pid = getpid();
		return process;
	}
	return NULL;
}

void sim_cuda_sample(struct sim_machine *machine, uint64_t now_ns)
{
	uint64_t span_ns = now_ns - machine->cuda.sampled_ns;
	if (span_ns < SHORTEST_SAMPLE_NS)
		return;
	machine->cuda.sampled_ns = now_ns;
	for (size_t i = 0; i < COUNT(machine->cuda.processes); i++) {
		struct sim_cuda_process *process = &machine->cuda.processes[i];
		for (uint32_t k = 0; process->pid && k < machine->gpu_count; k++) {
			uint64_t busy_ns = atomic_exchange(&process->busy_ns[k], 0);
			sim_cuda_entry(machine, process, &machine->gpus[k])->percent =
				(uint8_t)(FULL_PERCENT * MIN(busy_ns, span_ns) / span_ns);
		}
	}
}

static bool take_mark(pthread_mutex_t *mark)
{
	int result = pthread_mutex_trylock(mark);
	return result == 0 || (result == EOWNERDEAD && pthread_mutex_consistent(mark) == 0);
}

pthread_mutex_t *sim_cuda_mark_hanging(struct sim_cuda *cuda)
{
	for (size_t i = 0; i < COUNT(cuda->hanging); i++)
		if (take_mark(&cuda->hanging[i]))
			return &cuda->hanging[i];
	return NULL;
}

struct sim_cuda_counts sim_cuda_count(struct sim_machine *machine)
{
	sim_cuda_reap(machine);
	struct sim_cuda_counts counts = { 0 };
	for (size_t i = 0; i < COUNT(machine->cuda.hanging); i++) {
		if (take_mark(&machine->cuda.hanging[i]))
			pthread_mutex_unlock(&machine->cuda.hanging[i]);
		else
			counts.held_calls++;
	}
	for (size_t i = 0; i < COUNT(machine->cuda.processes); i++) {
		const struct sim_cuda_process *process = &machine->cuda.processes[i];
		counts.contexts += process->contexts;
		counts.held_calls += process->held_calls;
		counts.locked += process->state == SIM_CUDA_LOCKED;
		counts.checkpointed += process->state == SIM_CUDA_CHECKPOINTED;
	}
	return counts;
}

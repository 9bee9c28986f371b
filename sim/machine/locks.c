// SPDX-License-Identifier: MIT
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/machine.h"

enum {
	FIRST_BRANCH_WITH_PARALLEL_STARTS = 550
};

static void extend(_Atomic uint64_t *lock, uint64_t until_ns)
{
	uint64_t held_ns = *lock;
	while (held_ns < until_ns && !atomic_compare_exchange_weak(lock, &held_ns, until_ns))
		continue;
}

void sim_locks_hold(struct sim_machine *machine, struct sim_lock_set set, uint64_t until_ns)
{
	struct sim_locks *locks = &machine->locks;
	if (set.api)
		extend(set.api == SIM_API_READ ? &locks->api_read_ns : &locks->api_write_ns,
		       until_ns);
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (set.gpus >> i & 1)
			extend(&locks->gpu_ns[i], until_ns);
}

static uint64_t free_from_ns(const struct sim_machine *machine, struct sim_lock_set set)
{
	const struct sim_locks *locks = &machine->locks;
	uint64_t writers_ns = set.api ? locks->api_write_ns : 0;
	uint64_t readers_ns = set.api == SIM_API_WRITE ? locks->api_read_ns : 0;
	uint64_t free_ns = MAX(writers_ns, readers_ns);
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		uint64_t gpu_ns = set.gpus >> i & 1 ? locks->gpu_ns[i] : 0;
		free_ns = MAX(free_ns, gpu_ns);
	}
	return free_ns;
}

/*
 * A call takes the API lock first, and keeps it while it waits for a GPU. A writer that waits for
 * the API lock also keeps later readers out. So one slow call can stall calls on every GPU.
 */
uint64_t sim_locks_wait(struct sim_machine *machine, struct sim_lock_set set, uint64_t now_ns)
{
	uint32_t busy_ms = set.api || set.gpus ? atomic_exchange(&machine->locks.busy_ms, 0) : 0;
	if (busy_ms)
		sim_locks_hold(machine, SIM_ALL_LOCKS, now_ns + busy_ms * NS_PER_MS);
	uint64_t free_ns = free_from_ns(machine, set);
	if (free_ns <= now_ns)
		return 0;
	sim_locks_hold(machine, (struct sim_lock_set){ set.api }, free_ns);
	return MIN(free_ns, now_ns + SIM_LOCK_RETRY_NS);
}

void sim_locks_release(struct sim_machine *machine)
{
	struct sim_locks *locks = &machine->locks;
	locks->busy_ms = 0;
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		locks->gpu_ns[i] = 0;
	locks->api_read_ns = locks->api_write_ns = 0;
}

/* Whether RM lets go of the API lock while the GPU's firmware boots (kernel_gsp.c). */
static bool starts_in_parallel(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	if (machine->driver_branch < FIRST_BRANCH_WITH_PARALLEL_STARTS ||
	    machine->faults.confidential || !sim_gpu_has_gsp(machine, gpu))
		return false;
	bool is_t4 = gpu->device_id == 0x1eb8 || gpu->device_id == 0x1eb9;
	return strverscmp(machine->driver_version, "550.142") >= 0 || is_t4 ||
	       gpu->chip.architecture == SIM_ADA || gpu->chip.architecture == SIM_HOPPER;
}

struct sim_lock_set sim_start_locks(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return starts_in_parallel(machine, gpu) ? (struct sim_lock_set){ .gpus = 1U << gpu->index }
						: SIM_ALL_LOCKS;
}

// SPDX-License-Identifier: MIT
/* The locks that a call takes, and how long it keeps them (rmapi.c, alloc_free.c, control.c). */
#include "sim/rm/core/locks.h"
#include "lib/base/util.h"
#include "sim/machine/wake.h"
#include "sim/rm/core/injection.h"

static struct sim_lock_set lock_set(enum abi_api_lock api, enum abi_gpu_locks gpus,
				    const struct sim_gpu *gpu)
{
	static const enum sim_api_lock modes[] = {
		[ABI_API_LOCK_NONE] = SIM_API_UNLOCKED,
		[ABI_API_LOCK_READ] = SIM_API_READ,
		[ABI_API_LOCK_WRITE] = SIM_API_WRITE,
	};
	struct sim_lock_set set = { modes[api] };
	if (gpus == ABI_GPU_LOCKS_ALL)
		set.gpus = SIM_EVERY_GPU;
	else if (gpus == ABI_GPU_LOCKS_DEVICE && gpu)
		set.gpus = 1U << gpu->index;
	return set;
}

static drv_status block_until(struct drv_call *call, uint64_t time_ns)
{
	call->retry_ns = time_ns;
	return drv_blocked;
}

drv_status drv_take_locks(struct drv_call *call, enum abi_api_lock api, enum abi_gpu_locks gpus,
			  const struct sim_gpu *gpu)
{
	struct sim_machine *machine = call->model->machine;
	struct sim_progress *progress = &call->caller->progress;
	struct sim_lock_set set = lock_set(api, gpus, gpu);
	uint64_t delay_ns = drv_injected_delay_ms(call, gpu) * (uint64_t)MILLISECOND;
	if (!progress->locked_ns) {
		uint64_t retry_ns = sim_locks_wait(machine, set, call->now_ns);
		if (retry_ns)
			return block_until(call, retry_ns);
		progress->locked_ns = call->now_ns;
		machine->stats.all_gpu_lock_calls += gpus == ABI_GPU_LOCKS_ALL;
		if (delay_ns)
			sim_locks_hold(machine, set, call->now_ns + delay_ns);
	}
	/* A file in /proc takes the lock without entering RM's API. */
	if (call->file)
		sim_wake_for_call(machine);
	uint64_t end_ns = progress->locked_ns + delay_ns;
	return end_ns <= call->now_ns
		       ? DRV_OK
		       : block_until(call, MIN(end_ns, call->now_ns + SIM_LOCK_RETRY_NS));
}

int drv_hold(struct drv_call *call)
{
	uint64_t retry_ns = call->retry_ns ? call->retry_ns : call->now_ns + DRV_HANG_RETRY;
	return sim_hold_until(call->caller, retry_ns);
}

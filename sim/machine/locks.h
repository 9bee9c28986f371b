// SPDX-License-Identifier: MIT
/*
 * RM's locks: one over its whole API, which readers share, and one for each GPU (rmapi.c, locks.c).
 * A holder knows in advance how long it needs, so a lock is stored as the time when it is free.
 */
#pragma once

#include "sim/machine/gpu.h"

/* A fault may free a lock early, so a waiter looks again this often. */
#define SIM_LOCK_RETRY_NS UINT64_C(20000000)
#define SIM_EVERY_GPU UINT32_MAX

struct sim_machine;

struct sim_locks {
	_Atomic uint64_t api_read_ns, api_write_ns, gpu_ns[SIM_MAX_GPUS];
	_Atomic uint32_t busy_ms; /* the length of `driver-busy`, which the next call starts */
};

struct sim_lock_set {
	enum sim_api_lock {
		SIM_API_UNLOCKED,
		SIM_API_READ,
		SIM_API_WRITE
	} api;
	uint32_t gpus; /* a bit for each index */
};

#define SIM_ALL_LOCKS ((struct sim_lock_set){ SIM_API_WRITE, SIM_EVERY_GPU })

/* Returns 0 if the locks are free, and otherwise when to ask again. */
uint64_t sim_locks_wait(struct sim_machine *machine, struct sim_lock_set set, uint64_t now_ns);
void sim_locks_hold(struct sim_machine *machine, struct sim_lock_set set, uint64_t until_ns);
void sim_locks_release(struct sim_machine *machine);
/* Returns the locks that the driver holds during most of a GPU's start. */
struct sim_lock_set sim_start_locks(const struct sim_machine *machine, const struct sim_gpu *gpu);

// SPDX-License-Identifier: MIT
/* What the processes of a run share through the stand-ins for libcuda, CUPTI and NVENC. */
#pragma once

#include <pthread.h>

#include "sim/machine/gpu.h"

#define SIM_MAX_CUDA_FAULTS 64
#define SIM_FIRST_CHECKPOINT_BRANCH 570
#define SIM_FIRST_CUDA_13_BRANCH 580

struct sim_machine;

enum sim_cuda_state {
	SIM_CUDA_RUNNING,
	SIM_CUDA_LOCKED,
	SIM_CUDA_CHECKPOINTED,
	SIM_CUDA_FAILED,
};

enum sim_cuda_step {
	SIM_STEP_LOCK,
	SIM_STEP_CHECKPOINT,
	SIM_STEP_RESTORE,
	SIM_STEP_UNLOCK,
};

struct sim_cuda_request {
	enum sim_cuda_step step;
	bool ruins; /* the `checkpoint-ruin` fault */
	bool caller_initialized, has_pairs;
	uint32_t timeout_ms;
	int32_t destinations[SIM_MAX_GPUS]; /* by the old GPU's index; -1 where no pair names it */
};

/* A process that has called cuInit. Its entry on each GPU has the same position. */
struct sim_cuda_process {
	/* Robust. The process's restore thread holds it for good, so exit and exec release it. */
	pthread_mutex_t alive;
	_Atomic int32_t pid, thread_id; /* pid 0: the slot is free */
	_Atomic enum sim_cuda_state state;
	_Atomic uint32_t contexts, held_calls;
	_Atomic uint32_t
		saved_gpus; /* a mask of those that had contexts at the latest checkpoint */
	_Atomic uint64_t busy_ns[SIM_MAX_GPUS]; /* kernel time not yet shown as utilisation */

	pthread_mutex_t asking; /* robust; guards `request` */
	_Atomic uint32_t asked, answered; /* count requests and answers; also futexes */
	struct sim_cuda_request request;
	int answer;
};

enum sim_cuda_effect {
	SIM_CUDA_CLEARED,
	SIM_CUDA_FAILS,
	SIM_CUDA_HANGS,
	SIM_CUDA_HANGS_LATE,
	SIM_CUDA_RUINS,
};

struct sim_cuda_fault {
	char call[64];
	_Atomic enum sim_cuda_effect effect;
	int code;
	uint32_t gpus; /* a mask that a restore's destinations must meet; 0 for any call */
	uint64_t first, end; /* the fault applies while `seen` is in this range */
	_Atomic uint64_t seen;
};

struct sim_cuda {
	_Atomic bool no_cuda, no_cupti, no_nvenc, cupti_taken; /* faults set all down to `faults` */
	_Atomic bool cupti_always_flushes;
	_Atomic uint32_t records_to_drop, records_to_leave_untimed;
	_Atomic bool sessions_limited;
	_Atomic uint32_t session_limit;
	_Atomic uint32_t fault_count;
	struct sim_cuda_fault faults[SIM_MAX_CUDA_FAULTS];

	_Atomic uint64_t launches, copies, misuses, callbacks, records, dropped_records;
	_Atomic uint64_t encoder_opens, encoder_sessions;
	pthread_mutex_t hanging[SIM_MAX_CUDA_PROCESSES]; /* robust; a call that hangs holds one */
	uint64_t sampled_ns;
	struct sim_cuda_process processes[SIM_MAX_CUDA_PROCESSES];
};

struct sim_cuda_counts {
	uint64_t contexts, locked, checkpointed, held_calls;
};

void sim_cuda_start(struct sim_cuda *cuda);
/* Gives the calling thread a slot until it ends, or NULL if all are taken. */
struct sim_cuda_process *sim_cuda_claim(struct sim_machine *machine);
/* Frees the slots, and the video memory, of processes that have ended. */
void sim_cuda_reap(struct sim_machine *machine);
/* Returns the process's entry on that GPU, whether or not it is listed there. */
struct sim_process *sim_cuda_entry(struct sim_machine *machine,
				   const struct sim_cuda_process *process, struct sim_gpu *gpu);
/* Takes the process off that GPU, with its memory. */
void sim_cuda_leave(struct sim_machine *machine, struct sim_cuda_process *process,
		    struct sim_gpu *gpu);
/* Turns the kernel time since the last call into each process's utilisation. */
void sim_cuda_sample(struct sim_machine *machine, uint64_t now_ns);
/* Counts the calling thread as hanging until it unlocks the result, or dies. May give NULL. */
pthread_mutex_t *sim_cuda_mark_hanging(struct sim_cuda *cuda);
struct sim_cuda_counts sim_cuda_count(struct sim_machine *machine);

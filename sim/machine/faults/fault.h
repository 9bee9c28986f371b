// SPDX-License-Identifier: MIT
/* A fault such as "xid:gpu=2,code=79", taken apart, and the kinds of fault. */
#pragma once

#include "sim/machine/internal.h"

#define FAULT_MAX_SPEC 1000

enum fault_key {
	KEY_GPU,
	KEY_CODE,
	KEY_MS,
	KEY_CALL,
	KEY_N,
	KEY_MIB,
	KEY_COUNT,
	KEY_AGE,
	KEY_KMSG_ONLY,
	KEY_EVENT_ONLY,
	KEY_LATE,
	KEY_CORRECTED,
	KEY_SRAM,
	KEY_SOFTWARE,
	KEY_GEN,
	KEY_WIDTH,
	KEY_PERCENT,
	KEY_ACTION,
	KEY_CI,
	KEY_COMM,
	KEY_TEXT,
	KEY_PID,
	KEY_UTIL,
	KEY_CLIENTS,
	KEY_UID,
	KEY_INSTANCE,
	KEY_CGROUP,
	KEY_GRAPHICS,
	KEY_MPS,
	KEY_MPS_ONLY,
	KEY_ARGS,
	KEY_ENV,
	KEY_FILE,
	KEY_RATE,
	KEY_NAME,
	KEY_SEED,
	KEY_UNTIL_INIT,
	KEY_BEFORE,
	KEY_BYTES,
	KEY_GROW,
	KEY_SAME_SIZE,
	KEY_PROTECTED_PCIE,
	KEY_USER,
	KEY_NO_LOG,
	KEY_TICKING,
	KEY_STATE,
	KEY_STATUS,
	KEY_DEGRADED,
	KEY_PENDING,
	KEY_REPLAYS,
	KEY_NONFATAL,
	KEY_FATAL,
	KEY_LINK,
	KEY_KIND,
	KEY_ERROR,
	KEY_ECC,
	KEY_POWER_LIMIT,
	KEY_VBIOS,
	FAULT_KEYS
};

struct fault {
	struct sim_machine *machine;
	const struct fault_kind *kind;
	struct sim_gpu *first_gpu, *end_gpu;
	const char *texts[FAULT_KEYS]; /* NULL where a key was not given */
	uint32_t numbers[FAULT_KEYS];
	char spec[FAULT_MAX_SPEC + 1]; /* holds the texts */
};

/* Applying a fault does each of these steps that its kind has, in this order. */
struct fault_kind {
	/* Gives the name and the keys. Those in brackets are optional. */
	const char *usage;
	const char *summary;
	/* Returns what the GPU lacks for this fault, such as "has no ECC", or NULL. */
	const char *(*obstacle)(const struct sim_gpu *gpu, const struct fault *fault);
	size_t flag, gpu_flag; /* the offset of a bool in the machine, and in each GPU named */
	void (*change_gpu)(struct sim_gpu *gpu, const struct fault *fault);
	int (*change)(const struct fault *fault, struct rmt_error *err);
};

#define FLAG(member) offsetof(struct sim_machine, faults.member)
#define CUDA_FLAG(member) offsetof(struct sim_machine, cuda.member)
#define GPU_FLAG(member) offsetof(struct sim_gpu, state.member)

/* Each table has a file of its own, and ends with a NULL usage. */

extern const struct fault_kind fault_gpu_kinds[], fault_link_kinds[], fault_driver_kinds[],
	fault_call_kinds[], fault_page_kinds[];

/* faults.c */

/* Counts through all tables, and gives NULL past the last kind. */
const struct fault_kind *fault_kind_at(size_t position);
int fault_update_host(const struct fault *fault, struct rmt_error *err);
int fault_change_pace(const struct fault *fault, struct rmt_error *err);

/* fault_cuda.c */

int fault_fail_cuda_call(const struct fault *fault, struct rmt_error *err);
int fault_hang_cuda_call(const struct fault *fault, struct rmt_error *err);
int fault_ruin_checkpoint(const struct fault *fault, struct rmt_error *err);
int fault_drop_records(const struct fault *fault, struct rmt_error *err);
int fault_leave_records_untimed(const struct fault *fault, struct rmt_error *err);
int fault_limit_encoders(const struct fault *fault, struct rmt_error *err);
void fault_clear_cuda(struct sim_cuda *cuda);

/* fault_processes.c */

const char *fault_process_obstacle(const struct sim_gpu *gpu, const struct fault *fault);
void fault_add_process(struct sim_gpu *gpu, const struct fault *fault);
void fault_add_crowd(struct sim_gpu *gpu, const struct fault *fault);
const char *fault_exit_obstacle(const struct sim_gpu *gpu, const struct fault *fault);
void fault_end_process(struct sim_gpu *gpu, const struct fault *fault);
void fault_hide_processes(struct sim_gpu *gpu, const struct fault *fault);
void fault_restore_processes(struct sim_gpu *gpu);
/* These bring /proc and the memory in use into line with the processes. */
int fault_show_processes(const struct fault *fault, struct rmt_error *err);
int fault_show_new_processes(const struct fault *fault, struct rmt_error *err);

/* fault_spec.c */

/* Needs fault->machine. */
int fault_parse(const char *spec, struct fault *fault, struct rmt_error *err);
/* For the keys whose range depends on the kind of fault. */
int fault_number(const struct fault *fault, enum fault_key key, uint32_t min, uint32_t max,
		 uint32_t *out, struct rmt_error *err);

/* Finds the key's text among the words, which may have gaps. `what` is for the message. */
int fault_choice(const struct fault *fault, enum fault_key key, const char *what,
		 const char *const *words, size_t count, unsigned *out, struct rmt_error *err);

/* kernel_log.c */

int fault_log_xid(const struct fault *fault, struct rmt_error *err);
int fault_log_line(const struct fault *fault, struct rmt_error *err);
int fault_log_noise(const struct fault *fault, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* A fault such as "xid:gpu=2,code=79", taken apart, and what a kind of fault consists of. */
#pragma once

#include "lib/base/error.h"
#include "sim/machine/machine.h"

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
	KEY_NO_EFFECT,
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

/* Parses the settings after the colon, or none for NULL. `fault` must have its machine and kind. */
int fault_parse_settings(char *rest, struct fault *fault, struct rmt_error *err);
/* Gives the number of a key whose range depends on the kind of fault. */
int fault_number(const struct fault *fault, enum fault_key key, uint32_t min, uint32_t max,
		 uint32_t *out, struct rmt_error *err);
/* Finds the key's text among `words`, some of which may be NULL. `what` is for the message. */
int fault_choice(const struct fault *fault, enum fault_key key, const char *what,
		 const char *const *words, size_t count, unsigned *out, struct rmt_error *err);

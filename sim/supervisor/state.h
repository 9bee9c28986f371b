// SPDX-License-Identifier: MIT
/* The supervisor's state, a system call that it has trapped, and the answer to one. */
#pragma once

#include "sim/machine/host/tree.h"
#include "sim/supervisor/driver.h"

struct held_call;
struct kmsg_reader;

struct supervisor {
	struct sim_machine *machine;
	struct sim_driver *driver;
	bool admin;
	int listener; /* seccomp notifications */
	int closes; /* inotify, which reports the last close of each sim_file */
	char host_root[SIM_PATH_SIZE + sizeof(SIM_HOST_ROOT)];
	char file_prefix[48]; /* how /proc shows the descriptor of a sim_file, up to its id */
	struct sim_file *files;
	uint64_t last_file_id;
	struct held_call *held;
	struct kmsg_reader *kmsg_readers;
};

/* A system call that waits for its answer. */
struct trapped_call {
	struct supervisor *supervisor;
	struct sim_caller caller;
	uint64_t id;
	uint64_t args[6];
	bool repeated; /* it has been held before */
};

struct syscall_answer {
	enum {
		ANSWER_KERNEL, /* not ours: the kernel carries it out */
		ANSWER_VALUE, /* `value` is the result, or a negative errno */
		ANSWER_FD, /* `value` is a descriptor of ours, which moves to the caller */
		ANSWER_LATER,
	} kind;
	int64_t value;
	bool close_on_exec;
};

static inline struct syscall_answer answer_kernel(void)
{
	return (struct syscall_answer){ .kind = ANSWER_KERNEL };
}

static inline struct syscall_answer answer_value(int64_t value)
{
	return (struct syscall_answer){ .kind = ANSWER_VALUE, .value = value };
}

/* Makes the answer from what a function of a struct sim_driver has returned. */
static inline struct syscall_answer answer_result(int result)
{
	return result == SIM_HELD ? (struct syscall_answer){ .kind = ANSWER_LATER }
				  : answer_value(result);
}

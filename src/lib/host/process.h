// SPDX-License-Identifier: MIT
/* Who a pid from the driver is, if that can be told for sure. Holds no pointers. */
#pragma once

#include <stdatomic.h>

#include "lib/base/error.h"
#include "lib/host/cgroup.h"

enum pid_namespace {
	PID_NAMESPACE_FIRST, /* the host's, which sees every process */
	PID_NAMESPACE_NESTED,
	PID_NAMESPACE_UNMOUNTED, /* the numbers in /proc are not those that the driver gives */
};

enum pid_standing {
	PID_UNEXAMINED,
	PID_CONFIRMED, /* the process of that number has the driver open */
	PID_PLAUSIBLE, /* it exists, but we may not see its files */
	PID_CONCEALED, /* it exists, but /proc hides it from this user */
	PID_FOREIGN, /* the number is of another PID namespace */
	PID_ENDED,
};

/* Start it zeroed, with the pid. The rest is set only as process_is_named() says. */
struct host_process {
	uint32_t pid, uid;
	_Atomic uint8_t standing;
	_Atomic bool has_command;
	_Atomic bool lacks_cuda; /* for sure; see cuda_process.h */
	uint64_t started; /* in ticks since the boot */
	char user[36], name[64];
	char program[256], command[512]; /* the first argument, and all of them */
	struct workload workload;
};

/* Told after every few processes, so that a long list need not pass for a hang. */
struct scan_progress {
	void (*note)(const void *context);
	const void *context;
};

enum pid_namespace host_pid_namespace(void);
/* As much of /proc/PID/FILE as fits. It is empty after any other failure. */
void host_read_process_file(uint32_t pid, const char *file, char *out, size_t size);

/*
 * From now on this process and its workers read no other's arguments, and trim each name. It is
 * for output that goes to someone who may not see what we can.
 */
void host_withhold_arguments(void);
bool host_withholds_arguments(void);
/* A program that sets its title has the start of its arguments in its name, so keep one word. */
void process_name_trim(char *name);
/* The kernel's short name for it, trimmed if arguments are withheld. */
void host_read_process_name(uint32_t pid, char *out, size_t size);

/* Tells a process from a later one with the same number. 0 if unknown. */
uint64_t host_start_time(uint32_t pid);
/* 0 if unknown. */
uint32_t host_parent_of(uint32_t pid);
/* Its real user; UINT32_MAX if unknown. */
uint32_t host_user_of(uint32_t pid);
/* Whether its real user is root. */
bool host_is_roots(uint32_t pid);
/* By a signal or a debugger. */
bool host_is_stopped(uint32_t pid);
/* Whether or not its parent has noticed. */
bool host_has_ended(uint32_t pid);
/* Whether its own /dev, which may be a container's, has that GPU. */
bool host_process_has_node(uint32_t pid, int minor);
/* Bit N is set if it has /dev/nvidiaN open. 0 if we may not see its files. */
uint64_t host_process_open_nodes(uint32_t pid);
/*
 * A variable of the environment that it started with, to be freed, or NULL if it had none. Returns
 * 0 or a negative errno. This hangs as host_processes_add_commands() does.
 */
int host_process_variable(uint32_t pid, const char *name, char **value);

/* Fills in the unexamined ones, but for their commands. It may hang in the user database. */
void host_processes_examine(struct host_process *processes, size_t count,
			    struct scan_progress progress);
/* This hangs on a process that is stuck while it holds the lock of its memory. */
void host_processes_add_commands(struct host_process *processes, size_t count,
				 struct scan_progress progress);

bool process_is_named(const struct host_process *process);
/* Why it is not named. */
enum rmt_gap process_gap(const struct host_process *process);
/* Needs them by rising pid. One that is not among them is unexamined. */
const struct host_process *host_processes_find(const struct host_process *processes, size_t count,
					       uint32_t pid);
/* Sorts pids and drops repeats. Returns how many are left. */
size_t pids_make_unique(uint32_t *pids, size_t count);

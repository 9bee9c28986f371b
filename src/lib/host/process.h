// SPDX-License-Identifier: MIT
/* Finds the process behind a pid that the driver gave, where that can be told for sure. */
#pragma once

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

/* What a process takes of the host. */
struct process_usage {
	int64_t time; /* when it was measured; 0 if it was not */
	int64_t age, cpu_time; /* in nanoseconds */
	uint64_t resident_bytes;
	int32_t cpu_percent; /* of one CPU, since the measurement before; -1 if there was none */
};

/*
 * One process. It holds no pointers. The caller zeroes it and sets `pid`; the other members are
 * valid only if process_is_named() returns true.
 */
struct host_process {
	uint32_t pid, uid;
	_Atomic uint8_t standing;
	_Atomic bool has_command;
	_Atomic bool lacks_cuda; /* it certainly does not use CUDA; see cuda_process.h */
	uint64_t started; /* in ticks since the boot */
	char user[36], name[64];
	char program[256], command[512]; /* the first argument, and all of them */
	struct workload workload;
	struct process_usage usage;
};

/* A callback after every few processes, so that a long list is not taken for a hang. */
struct scan_progress {
	void (*note)(const void *context);
	const void *context;
};

enum pid_namespace host_pid_namespace(void);
/* Reads as much of /proc/PID/FILE as fits. `out` is empty if the file cannot be read. */
void host_read_process_file(uint32_t pid, const char *file, char *out, size_t size);

/*
 * Stops this process and its workers from reading other processes' arguments, and has them trim
 * each name. It is for output that goes to someone who may not see what we can.
 */
void host_withhold_arguments(void);
bool host_withholds_arguments(void);
/* Cuts a name to its first word, since a program that sets its title has arguments there. */
void process_name_trim(char *name);
/* Reads the kernel's short name for a process, trimmed if arguments are withheld. */
void host_read_process_name(uint32_t pid, char *out, size_t size);

/* Returns the start time, which tells a process from a later one with its pid; 0 if unknown. */
uint64_t host_start_time(uint32_t pid);
/* Returns the parent's pid, or 0 if it is unknown. */
uint32_t host_parent_of(uint32_t pid);
/* Returns the process's real user, or UINT32_MAX if that is unknown. */
uint32_t host_user_of(uint32_t pid);
/* Whether a signal or a debugger has stopped the process. */
bool host_is_stopped(uint32_t pid);
/* Whether the process has ended. A zombie counts as ended. */
bool host_has_ended(uint32_t pid);
/* Whether the process's own /dev, which may be a container's, has the node of that GPU. */
bool host_process_has_node(uint32_t pid, int minor);
/*
 * Calls `visit` with the path of each file that the process has open, until it returns false.
 * Returns 0, or a negative errno if the process has gone or we may not look.
 */
int host_visit_open_files(uint32_t pid, bool (*visit)(const char *target, void *context),
			  void *context);
/* Returns a mask with bit N set if the process has /dev/nvidiaN open; 0 if we may not look. */
uint64_t host_process_open_nodes(uint32_t pid);
/*
 * Reads a variable from the environment that the process started with. The caller frees `*value`,
 * which is NULL if it had none. Returns 0 or a negative errno, and may hang on a stuck process.
 */
int host_process_variable(uint32_t pid, const char *name, char **value);

/* Fills in each unexamined process, except for its command. It may hang in the user database. */
void host_processes_examine(struct host_process *processes, size_t count,
			    struct scan_progress progress);
/* Reads the processes' commands. It hangs on one that is stuck with its memory locked. */
void host_processes_add_commands(struct host_process *processes, size_t count,
				 struct scan_progress progress);

/* Measures a named process's usage. `earlier` is what was known of that pid before. */
void host_process_measure(struct host_process *process, const struct host_process *earlier);
/* Sends a signal to a named process, and never to a later one that has got its pid. */
enum rmt_status host_process_signal(const struct host_process *process, int signal,
				    struct rmt_error *err);

bool process_is_named(const struct host_process *process);
/* Returns why process_is_named() is false. */
enum rmt_gap process_gap(const struct host_process *process);
/* Finds a pid in a list that is sorted by pid. An absent pid gives an unexamined process. */
const struct host_process *host_processes_find(const struct host_process *processes, size_t count,
					       uint32_t pid);
/* Sorts pids and drops repeats. Returns how many are left. */
size_t pids_make_unique(uint32_t *pids, size_t count);

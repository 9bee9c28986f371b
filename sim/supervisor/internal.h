// SPDX-License-Identifier: MIT
/* Shared by the supervisor's files. */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>

#include "sim/supervisor/supervisor.h"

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

/* From what a sim_driver function returned. */
static inline struct syscall_answer answer_result(int result)
{
	return result == SIM_HELD ? (struct syscall_answer){ .kind = ANSWER_LATER }
				  : answer_value(result);
}

/* calls.c */

enum call_filter {
	FILTER_ALL,
	FILTER_DRIVER_IOCTL,
	FILTER_FILE_MAPPING,
	FILTER_SEEK_TO_AN_END,
	FILTER_KMSG_FD,
};

struct call_handler {
	int number;
	struct syscall_answer (*answer)(struct trapped_call *call);
	enum call_filter filter;
};

extern const struct call_handler call_handlers[]; /* ends with a NULL answer */

void calls_answer_next(struct supervisor *supervisor);
/* Tries the held calls that are due, and returns when the next one is. */
uint64_t calls_retry(struct supervisor *supervisor, uint64_t now_ns);
void calls_forget(struct supervisor *supervisor);

/* filter.c */

/* Filters the calling process from now on. Returns the listener, or a negative errno. */
int filter_install(void);

/* command.c */

enum rmt_status command_start(char **command, pid_t *pid, int *listener, struct rmt_error *err);
/* Returns a signalfd for command_handle_signals(). */
int command_watch_signals(void);
/* Returns true once the command has ended. */
bool command_handle_signals(int signals, pid_t command, int *exit_status);
void command_kill_descendants(void);

/* caller.c */

bool caller_read_path(const struct sim_caller *caller, uint64_t address, char path[PATH_MAX]);
/* What /proc shows for a descriptor, or for the working directory if `fd` is AT_FDCWD. */
bool caller_fd_target(const struct sim_caller *caller, int fd, char target[PATH_MAX]);
/* A duplicate of one of the caller's descriptors, or -1. */
int caller_borrow_fd(const struct sim_caller *caller, int fd);

/* nodes.c */

enum {
	MAX_NODES = SIM_MAX_GPUS + 5
};

#define CAPS_DIRECTORY "/dev/nvidia-caps"

enum rmt_status nodes_prepare(struct supervisor *supervisor, struct rmt_error *err);
/* The nodes that exist now. */
size_t nodes_list(struct supervisor *supervisor, struct sim_node nodes[MAX_NODES]);
bool node_find(struct supervisor *supervisor, const char *path, struct sim_node *node);
/* `access` is a mask of R_OK, W_OK and X_OK. Returns 0 or a negative errno. */
int node_check_access(const struct sim_node *node, const struct sim_caller *caller, int access);
struct syscall_answer node_open(struct trapped_call *call, const struct sim_node *node, int flags);
struct sim_file *file_by_target(struct supervisor *supervisor, const char *target);
void files_collect_closed(struct supervisor *supervisor);
void files_close_all(struct supervisor *supervisor);
struct syscall_answer answer_ioctl(struct trapped_call *call);
struct syscall_answer answer_mmap(struct trapped_call *call);

/* pollable.c */

void pipe_close(const struct supervisor *supervisor, struct sim_pipe *pipe);

/* paths.c */

struct resolved_path {
	enum {
		PLACE_ELSEWHERE, /* the kernel's business */
		PLACE_FILE, /* served from `backing`, which may not exist */
		PLACE_NODE,
		PLACE_FD_LINK, /* /proc/PID/fd/N of an open node, not followed */
		PLACE_PID_NAMESPACE, /* /proc/PID/ns/pid, followed */
		PLACE_PID_NAMESPACE_LINK,
		PLACE_STATS,
		PLACE_TEXT, /* these two come from a struct sim_host */
		PLACE_LINK,
		PLACE_HELD,
		PLACE_ERROR,
	} kind;
	int error;
	bool from_host_tree; /* relative to a descriptor of a directory in it */
	struct sim_node node;
	const char *text; /* of PLACE_TEXT and PLACE_LINK */
	size_t length;
	char path[PATH_MAX]; /* as the caller sees it */
	char backing[PATH_MAX + SIM_PATH_SIZE + sizeof(SIM_HOST_ROOT)];
};

/* Whether the simulator alone decides what is at an absolute, normalised path. */
bool path_is_simulated(const struct supervisor *supervisor, const char *path);
/* The path that the caller knows a file of the host tree by, or NULL for any other file. */
const char *path_in_host_tree(const struct supervisor *supervisor, const char *real_path);
/* Finds the user of the simulated process that a path in /proc belongs to, if it does. */
bool path_owner(const struct supervisor *supervisor, const char *path, uid_t *uid);
/* `flags` takes AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. */
void place_find(struct trapped_call *call, int directory, uint64_t path_address, int flags,
		enum sim_intent intent, struct resolved_path *place);

/* lookups.c: system calls that take a path */

struct syscall_answer answer_open(struct trapped_call *call, int directory, uint64_t path,
				  int flags);
struct syscall_answer answer_stat(struct trapped_call *call, int directory, uint64_t path,
				  int flags, uint64_t out);
struct syscall_answer answer_statx(struct trapped_call *call);
struct syscall_answer answer_access(struct trapped_call *call, int directory, uint64_t path,
				    int access, int flags);
struct syscall_answer answer_readlink(struct trapped_call *call, int directory, uint64_t path,
				      uint64_t out, int size);
struct syscall_answer answer_getxattr(struct trapped_call *call, int flags);

/* listing.c */

struct syscall_answer answer_getdents(struct trapped_call *call);

/* kmsg.c */

enum {
	/* Below the usual limit and FD_SETSIZE. The count is a power of two that divides the first.
	 */
	FIRST_KMSG_FD = 1008,
	KMSG_FDS = 8,
};

struct syscall_answer kmsg_open(struct trapped_call *call, int flags);
void kmsg_deliver(struct supervisor *supervisor, bool looks_for_closes);
void kmsg_close_all(struct supervisor *supervisor);
struct syscall_answer answer_lseek(struct trapped_call *call);
struct syscall_answer answer_read(struct trapped_call *call);
struct syscall_answer answer_syslog(struct trapped_call *call);

/* supervisor.c */

void supervisor_write_stats(struct supervisor *supervisor, FILE *out);

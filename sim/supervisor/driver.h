// SPDX-License-Identifier: MIT
/*
 * What the supervisor asks of a driver behind /dev/nvidia*, and what it offers in return. The
 * model in sim/rm/ is one such driver, and sim/replay/ another. Everything runs on the supervisor's
 * one thread, so no function may block: one that has to wait holds its call instead.
 */
#pragma once

#include <linux/ioctl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "sim/machine/host/pci_writes.h"

struct supervisor;

enum sim_node_kind {
	SIM_NODE_CONTROL,
	SIM_NODE_GPU,
	SIM_NODE_MIG_CONFIG,
	SIM_NODE_MIG_MONITOR,
	SIM_NODE_UVM,
	SIM_NODE_KMSG, /* never reaches the driver */
};

struct sim_node {
	enum sim_node_kind kind;
	struct sim_gpu *gpu; /* of SIM_NODE_GPU */
	char path[40];
	dev_t number;
	mode_t mode;
};

enum sim_poll {
	SIM_POLL_QUIET,
	SIM_POLL_READY,
	SIM_POLL_HUNG_UP
};

/* The pipe that replaces a file's descriptor once the file has to be polled. */
struct sim_pipe {
	char target[32]; /* how /proc shows it; empty if there is no pipe */
	int reader, writer, watch;
	enum sim_poll state;
};

/* One open of a node, shared by every duplicate of its descriptor and by its mappings. */
struct sim_file {
	struct sim_node node;
	int memory; /* an empty memfd: whatever the driver puts in it is what mmap shows */
	void *state; /* belongs to the driver */
	bool nonblocking; /* as it was when it was made pollable */

	struct sim_file *next;
	uint64_t id;
	int watch;
	struct sim_pipe pipe;
	unsigned other_opens; /* closes that are still to come before the last */
};

/* How far a driver has got with a call. It starts as zeros, and is kept while the call is held. */
struct sim_progress {
	uint64_t locked_ns; /* when the call got its locks */
	struct sim_pci_write write;
};

/* The thread that is inside a system call. */
struct sim_caller {
	struct supervisor *supervisor;
	pid_t thread;
	bool admin; /* counts as having CAP_SYS_ADMIN */
	uint64_t retry_ns;
	struct sim_progress progress;
	uint64_t call_id;
	int fd; /* that an ioctl is made on */
};

/* Results are 0, a negative errno, or this: the same call comes again later, from its start. */
#define SIM_HELD 1

static inline int sim_hold_until(struct sim_caller *caller, uint64_t time_ns)
{
	caller->retry_ns = time_ns;
	return SIM_HELD;
}

struct sim_mmap {
	uint64_t length, offset;
	int protection, flags;
};

enum sim_intent {
	SIM_TO_OPEN,
	SIM_TO_LOOK, /* stat, and any other question of whether it is there */
	SIM_TO_ASK_ACCESS, /* whether it may be read and written */
	SIM_TO_READ_LINK,
};

struct sim_found {
	enum {
		SIM_FOUND_TEXT,
		SIM_FOUND_FOLDER,
		SIM_FOUND_LINK,
		SIM_FOUND_NODE,
	} kind;
	const char *text; /* a file's contents or a link's target; the driver keeps it */
	size_t length;
	struct sim_node node;
};

struct sim_driver;

/* Host files and device nodes that a driver brings along, in place of the machine's. */
struct sim_host {
	/* Whether the driver serves the path. Every path here is absolute, without "." or "..". */
	bool (*owns)(struct sim_driver *driver, const char *path);
	/* Returns where the path leads now, or NULL if it is not a link. */
	const char *(*follow)(struct sim_driver *driver, const char *path);
	int (*find)(struct sim_driver *driver, struct sim_caller *caller, const char *path,
		    enum sim_intent intent, struct sim_found *found);
	/* Returns the name at an index in a folder, or NULL past the last. */
	const char *(*list)(struct sim_driver *driver, const char *path, size_t index);
};

/* With the descriptor -1, this ioctl is how a stand-in library calls its driver. */
#define SIM_LIBRARY_CALL _IO('F', 0)

struct sim_driver {
	/* `host` and `library_call` may be NULL. */
	const struct sim_host *host;
	int (*library_call)(struct sim_driver *driver, struct sim_caller *caller,
			    uint64_t argument);

	/* close() follows only an open() that returned 0. */
	int (*open)(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		    int flags);
	int (*ioctl)(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		     uint32_t request, uint64_t argument);
	/* Checks an mmap. If it returns 0, the kernel maps file->memory. */
	int (*mmap)(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		    const struct sim_mmap *request);
	/* Is called once the file's last descriptor and last mapping are gone. */
	void (*close)(struct sim_driver *driver, struct sim_file *file);
	/* Is called before a file of the host tree is opened, and may hold that open. */
	int (*read_host_file)(struct sim_driver *driver, struct sim_caller *caller,
			      const char *path);
	/* Does what is due, and returns when it next wants to run. Also runs after every call. */
	uint64_t (*tick)(struct sim_driver *driver, uint64_t now_ns);
	/* Writes members of a JSON object, each after a comma. */
	void (*write_stats)(struct sim_driver *driver, FILE *out);
	void (*destroy)(struct sim_driver *driver);
};

bool sim_caller_read(const struct sim_caller *caller, uint64_t address, void *bytes, size_t size);
bool sim_caller_write(const struct sim_caller *caller, uint64_t address, const void *bytes,
		      size_t size);
/* Returns the process that the thread belongs to, or 0 if it is gone. */
pid_t sim_caller_process(const struct sim_caller *caller);
/* Returns the open node behind one of the caller's descriptors, or NULL if it is not one. */
struct sim_file *sim_caller_file(const struct sim_caller *caller, int fd);
bool sim_caller_has_open(const struct sim_caller *caller, const struct sim_gpu *gpu);
/* Makes the descriptor of the current ioctl poll as sim_file_set_poll() says, from now on. */
bool sim_file_make_pollable(const struct sim_caller *caller, struct sim_file *file);
void sim_file_set_poll(struct sim_file *file, enum sim_poll state);

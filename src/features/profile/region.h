// SPDX-License-Identifier: MIT
/*
 * The memory that a traced process shares with rmtool: its table of objects, and a ring of records.
 * It is a memfd, so it has no name and goes with the process. Neither side trusts the other.
 */
#pragma once

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/cell.h"
#include "lib/base/util.h"
#include "lib/base/value.h"
#include "lib/host/files.h"

#define REGION_NAME "rmtool-cuda"
#define REGION_MAGIC UINT64_C(0x3261647563746d72) /* the last byte counts layouts */
#define REGION_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define INJECTED_FILE "librmtool-cudatrace.so"
#define SOCKET_VARIABLE "RMTOOL_CUDA_SOCKET"
#define RECORDS_VARIABLE "RMTOOL_CUDA_RECORDS"
#define CUPTI_VARIABLE "RMTOOL_CUPTI"

enum {
	MAX_OBJECTS = 65536,
	MAX_DEVICES = 64,
	PROGRAM_NAME_SIZE = 64,
	NAME_SLOTS = 4096,
	KERNEL_NAME_SIZE = 4096,
	RING_BYTES = 16 << 20,
};

/* Marks any of the 32-bit numbers below as unknown. */
#define UNKNOWN UINT32_MAX

enum object_kind {
	OBJECT_NONE,
	OBJECT_CONTEXT,
	OBJECT_MODULE,
	OBJECT_STREAM,
	OBJECT_EVENT,
};

struct cuda_object {
	uint64_t serial; /* rises with each object of the process */
	uint64_t handle;
	uint64_t bytes; /* of a module */
	uint32_t context; /* counted from 0 in the process */
	uint32_t id; /* CUPTI's; events have none */
	uint32_t device; /* CUDA's ordinal */
	uint32_t flags;
	int32_t priority;
	uint16_t kind, is_imported;
};

enum trouble {
	TROUBLE_NONE,
	TROUBLE_NO_CUPTI,
	TROUBLE_VERSION, /* the code is CUPTI's version */
	TROUBLE_REFUSED, /* the code is CUPTI's result */
	TROUBLE_NO_MEMORY,
};

enum record_kind {
	RECORD_KERNEL,
	RECORD_COPY,
	RECORD_FILL,
	RECORD_NAME, /* `bytes` of text follow, padded to whole records, for the slot `name` */
};

struct record {
	uint8_t kind, direction;
	uint16_t name;
	uint32_t device, context, stream, channel;
	int32_t grid[3], block[3];
	int64_t start, end; /* CLOCK_MONOTONIC */
	uint64_t bytes;
};

#define RING_RECORDS (RING_BYTES / sizeof(struct record))
#define RECORDS_FOR_TEXT(bytes) (((bytes) + sizeof(struct record) - 1) / sizeof(struct record))

struct region {
	_Atomic uint64_t magic; /* set last */
	uint64_t machine;
	char program[PROGRAM_NAME_SIZE];
	uint32_t trouble, code;
	_Atomic uint32_t knows_devices, has_flushed, was_detached;
	char devices[MAX_DEVICES][PCI_ADDRESS_SIZE]; /* by ordinal */
	_Atomic uint64_t slots_used, objects_missed;
	_Atomic uint64_t records_written, records_dropped;
	/* Kernels that CUPTI gave a record for or reported as dropped, of those launched one by
	 * one. */
	_Atomic uint64_t kernels_heard, kernels_launched;
	/* Of kernels and graphs. A graph's records would hide a loss among the two above. */
	_Atomic uint64_t launches_since_buffer;
	_Alignas(64) _Atomic uint64_t records_read;
	_Alignas(64) CELL(struct cuda_object) slots[MAX_OBJECTS];
	struct record ring[RING_RECORDS]; /* its pages exist only under `rmtool profile` */
};

static inline uint64_t hash_text(const char *text, size_t length)
{
	uint64_t hash = length + 1;
	for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
		uint64_t word = 0;
		memcpy(&word, text + done, MIN(length - done, sizeof(word)));
		hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 29;
	}
	return hash;
}

/*
 * Returns an id for the simulated machine, or 0 on real GPUs, so that a process shows only on its
 * own.
 */
static inline uint64_t region_machine(void)
{
	char mark[PATH_MAX];
	int fd = open(SIMULATOR_MARK, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	ssize_t length = read(fd, mark, sizeof(mark));
	close(fd);
	return hash_text(mark, length > 0 ? length : 0) | 1;
}

/*
 * Fills in the collector's abstract address, which leaves no file behind, and returns its length.
 */
static inline socklen_t collector_address(const char *name, struct sockaddr_un *address)
{
	size_t length = MIN(strlen(name), sizeof(address->sun_path) - 1);
	*address = (struct sockaddr_un){ AF_UNIX };
	memcpy(address->sun_path + 1, name, length);
	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

/* Returns the pid at the socket's other end, or -1 if that process is another user's. */
static inline pid_t own_peer(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	bool is_known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
	return is_known && peer.uid == geteuid() ? peer.pid : -1;
}

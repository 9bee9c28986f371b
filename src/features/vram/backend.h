// SPDX-License-Identifier: MIT
/* What the block store needs from a device: slabs of its memory, and transfers. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/util.h"

#define SLAB_SIZE (2 * MIB)
/*
 * The device's queues run batches side by side. This is the size of each queue's pinned buffer,
 * where one is used, and so the most that a batch moves.
 */
#define STAGING_SIZE (4 * MIB)

enum {
	MAX_DEVICES = 64,
	MAX_QUEUES = 8,
	MAX_BATCH = 1024,
};

struct device_facts {
	char name[256], vendor[128];
	char address[20], uuid[96]; /* empty if unknown */
	bool is_available, shares_system_memory;
	uint64_t memory_size, largest_allocation;
	uint64_t queue_max_size, queue_preferred_size;
};

struct device_list {
	size_t count;
	struct device_facts devices[MAX_DEVICES];
};

struct backend_options {
	size_t device;
	unsigned queues;
	uint64_t headroom;
	bool stages;
	bool allows_untested_driver;
};

struct transfer {
	void *slab;
	uint32_t offset, size; /* within the slab */
	uint8_t *bytes;
	bool writes;
	int error; /* the back end sets an errno here if it fails */
};

/* A back end's own struct starts with this. */
struct backend {
	const struct backend_type *type;
	uint8_t *staging[MAX_QUEUES]; /* if set, a transfer's bytes lie in its queue's buffer */
};

struct backend_type {
	const char *name;
	/* `list` and `open` start the vendor's driver, after which a fork is not safe. */
	enum rmt_status (*list)(struct device_list *list, struct rmt_error *err);
	enum rmt_status (*open)(const struct backend_options *options, struct backend **out,
				struct rmt_error *err);
	void (*close)(struct backend *backend);

	/* Allocates a slab that is really backed, or returns ENOSPC or EIO. Calls never overlap. */
	int (*create_slab)(struct backend *backend, void **slab);
	void (*destroy_slab)(struct backend *backend, void *slab);
	/* Submits the transfers, and returns once they are done. Queues may run at once. */
	void (*run)(struct backend *backend, unsigned queue, struct transfer *transfers,
		    size_t count);
	/* Fills in the sizes that `list` left out. May be NULL. */
	enum rmt_status (*measure)(size_t device, struct device_facts *facts,
				   struct rmt_error *err);
};

extern const struct backend_type opencl_backend, rm_backend;

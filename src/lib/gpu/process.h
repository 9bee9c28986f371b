// SPDX-License-Identifier: MIT
/* What RM tells of the processes that use a GPU. It lists only those in our PID namespace. */
#pragma once

#include "lib/rm/device.h"

enum {
	MAX_PROCESSES = 950, /* RM's own limit */
	MAX_PROCESS_CLASSES = 16,
};

#define NO_MIG_INSTANCE UINT32_MAX

struct gpu_process {
	uint32_t pid;
	enum rmt_gap memory_gap; /* why its memory is unknown */
	uint64_t video_bytes; /* without what it only shares from others */
	uint32_t gpu_instance, compute_instance; /* known with the memory, and only under MIG */
	size_t class_count;
	uint32_t classes[MAX_PROCESS_CLASSES]; /* of engine objects, which live in channels */
};

struct gpu_processes {
	size_t count;
	struct gpu_process items[MAX_PROCESSES];
};

/* Lists the pids of all other processes that have the GPU open. */
enum rmt_status processes_attached(const struct rm_device *device, uint32_t pids[MAX_PROCESSES],
				   size_t *count, struct rmt_error *err);
/* Lists all other processes that have the GPU open, with the video memory of each. */
enum rmt_status processes_list(const struct rm_device *device, struct gpu_processes *out,
			       struct rmt_error *err);
/* Adds to each process the classes of its engine objects. */
enum rmt_status processes_add_classes(const struct rm_device *device,
				      struct gpu_processes *processes, struct rmt_error *err);
/* Lists the pids of the processes that have an object of this class. */
enum rmt_status processes_holding(const struct rm_device *device, uint32_t class_id,
				  uint32_t pids[MAX_PROCESSES], size_t *count,
				  struct rmt_error *err);
/* Counts the channel groups that all processes together have on the GPU. */
enum rmt_status channel_groups_count(const struct rm_device *device, uint32_t *count,
				     struct rmt_error *err);

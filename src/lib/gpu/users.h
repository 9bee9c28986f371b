// SPDX-License-Identifier: MIT
/*
 * The processes that work on a GPU: those with memory or an engine object there. One that has only
 * opened it, as every monitor and rmtool's own workers do, is not a user. Holds no pointers.
 */
#pragma once

#include "lib/gpu/process.h"
#include "lib/gpu/use_ring.h"
#include "lib/vendor/nvml.h"

enum {
	MAX_MIG_DEVICES = 8
};

struct gpu_user {
	uint32_t pid;
	uint32_t gpu_instance, compute_instance; /* NO_MIG_INSTANCE outside MIG */
	bool is_compute, is_graphics;
	uint8_t memory_gap, utilization_gap; /* enum rmt_gap */
	uint8_t utilization_percent;
	uint64_t memory_bytes;
};

struct gpu_users {
	bool has_mig;
	uint8_t origin; /* enum rmt_origin */
	size_t count;
	struct gpu_user items[MAX_PROCESSES]; /* by rising pid */
};

/* Start it zeroed, and keep it for as long as the device is open. */
struct users_reader {
	/*
	 * If the caller sets it, `is_compute` and `is_graphics` are read only where they decide who
	 * is a user.
	 */
	bool skips_kinds;
	bool is_prepared, has_mig;
	struct rmt_error monitor_error;
	uint64_t pid_sum; /* of the processes that had the GPU open at the last reading */
	uint64_t onlooker_sum; /* of those among them that were no users */
	size_t class_count;
	struct {
		uint32_t id;
		bool is_compute; /* else it is a 3D class */
	} classes[64];
};

/* Lists the GPU's users, with utilisation as RMT_GAP_NOT_SUPPORTED. Any call here may hang. */
enum rmt_status users_read(const struct rm_device *device, struct users_reader *reader,
			   struct gpu_users *out, struct rmt_error *err);
/*
 * Whether the pids differ from those at the last users_read(), or cannot be listed. It makes one
 * call, and so takes every GPU's lock only once.
 */
bool users_may_have_changed(const struct rm_device *device, const struct users_reader *reader);
/*
 * Adds each user's utilisation, or a gap. `in_first_namespace` tells that our pids are the host's.
 */
void users_add_utilization(const struct rm_device *device, bool in_first_namespace,
			   struct gpu_users *users);
/* Sets each user's utilisation from the samples, or sets `gap` if that is not RMT_GAP_NONE. */
void users_share_out(struct gpu_users *users, const struct use_history *history, enum rmt_gap gap);
/* Copies only the entries in use, so that the pages of the others stay untouched. */
void users_copy(struct gpu_users *to, const struct gpu_users *from);
/* Returns the user with this pid, or NULL. */
struct gpu_user *users_find(const struct gpu_users *users, uint32_t pid);
void users_sort(struct gpu_users *users);

enum rmt_status users_read_nvml(const struct nvml *nvml, nvml_device device, struct gpu_users *out,
				struct rmt_error *err);

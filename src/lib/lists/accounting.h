// SPDX-License-Identifier: MIT
/* What the driver has noted of each process, running or ended, since accounting was turned on. */
#pragma once

#include "lib/host/process.h"
#include "lib/rm/device.h"
#include "lib/vendor/nvml.h"

enum {
	MAX_ACCOUNTS = 4000 /* RM's own limit */
};

struct account {
	uint32_t pid;
	bool is_running;
	uint8_t utilization_gap, memory_gap; /* enum rmt_gap */
	uint32_t gpu_percent, memory_percent; /* averages over its life */
	uint64_t most_bytes;
	uint64_t milliseconds; /* how long it used the GPU; 0 while it runs */
};

/* Those that have ended come first. Holds no pointers. */
struct accounts {
	size_t count;
	struct account items[MAX_ACCOUNTS];
};

/*
 * Both make a call for each process, and tell `progress` after each unless that is NULL. With
 * accounting off, the list is empty or the status is RMT_ERR_NOT_SUPPORTED.
 */
enum rmt_status accounts_read(const struct rm_device *device, const struct scan_progress *progress,
			      struct accounts *out, struct rmt_error *err);
enum rmt_status accounts_read_nvml(const struct nvml *nvml, nvml_device device,
				   const struct scan_progress *progress, struct accounts *out,
				   struct rmt_error *err);

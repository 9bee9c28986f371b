// SPDX-License-Identifier: MIT
/* How much of each engine the processes have lately used. Under MIG nothing tells that. */
#pragma once

#include "lib/rm/device.h"
#include "lib/vendor/nvml.h"

enum activity_kind {
	ACTIVITY_SM,
	ACTIVITY_MEMORY,
	ACTIVITY_ENCODER,
	ACTIVITY_DECODER,
	ACTIVITY_JPEG,
	ACTIVITY_OPTICAL_FLOW,
	ACTIVITY_KIND_COUNT
};

enum {
	MAX_ACTIVITIES = 1024
};

struct activity {
	uint32_t pid;
	uint32_t seen; /* a bit for each kind of which a sample names the process */
	uint32_t percent[ACTIVITY_KIND_COUNT];
};

/* A process that no sample names is absent. Holds no pointers. */
struct activities {
	size_t count;
	struct activity items[MAX_ACTIVITIES];
};

/* Both average over the latest `span`, or over the ten seconds that the firmware keeps. */
enum rmt_status activities_read(const struct rm_device *device, bool in_first_namespace,
				int64_t span, struct activities *out, struct rmt_error *err);
enum rmt_status activities_read_nvml(const struct nvml *nvml, nvml_device device, int64_t span,
				     struct activities *out, struct rmt_error *err);
/* Returns the activity of that process, or NULL. */
const struct activity *activity_of(const struct activities *activities, uint32_t pid);

// SPDX-License-Identifier: MIT
/* Gathers what sysfs, procfs and NVML know of the vGPUs, each in workers with a deadline. */
#pragma once

#include "lib/gpu/vgpu_guests.h"
#include "runtime/worker/targets.h"

struct gpu_survey {
	struct vgpu_layout layout;
	enum rmt_gap layout_gap;
	struct vgpu_guests guests;
	struct rmt_error guests_error;
};

/* Each part is there as far as it could be read. */
struct vgpu_survey {
	struct targets targets; /* with the GPUs that are passed through, which have no index */
	struct vfio_files files;
	struct gpu_survey gpus[RMT_MAX_GPUS]; /* by position */
};

enum {
	SURVEY_PROCESSES = 1 << 0,
	SURVEY_GUESTS = 1 << 1,
	SURVEY_NAMES = 1 << 2, /* the GPUs' names and UUIDs */
};

/* Surveys the caller's GPUs, and complains of any that fail. Free `*out` even after a failure. */
enum rmt_status vgpu_survey_take(struct caller *caller, unsigned wanted, struct vgpu_survey **out,
				 struct rmt_error *err);
void vgpu_survey_free(struct vgpu_survey *survey);

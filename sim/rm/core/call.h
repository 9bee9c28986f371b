// SPDX-License-Identifier: MIT
/* A call to the simulated driver, and the handler of a control. */
#pragma once

#include "sim/rm/core/object.h"

/* An ioctl on its way through the model. Later members are set as they become known. */
struct drv_call {
	struct drv_model *model;
	const struct abi *abi;
	struct sim_caller *caller;
	uint64_t now_ns;
	struct drv_file *file;
	const struct abi_escape *escape_facts;
	uint32_t injected_code;
	uint64_t retry_ns; /* with drv_blocked; 0 if a GPU hangs */
	struct abi_view escape;
	size_t escape_size;
	struct drv_object *object;
	struct sim_gpu *gpu;
	struct abi_view params; /* of the control or the class; no bytes if none were passed */
};

/* Answers the control that NVIDIA calls `name`. A table of these ends with a NULL name. */
struct drv_control_handler {
	const char *name;
	drv_status (*answer)(struct drv_call *call);
};

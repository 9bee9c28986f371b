// SPDX-License-Identifier: MIT
/* One call that makes or destroys an instance. Flipping `creates` gives the step that undoes it. */
#pragma once

#include "features/mig/layout.h"

/* As the profile of a new compute instance: the one that takes the whole GPU instance. */
#define MIG_DEFAULT_PROFILE UINT32_MAX

struct mig_step {
	bool creates;
	uint32_t parent; /* the GPU instance of a compute instance; else NO_MIG_INSTANCE */
	/* A creation fills in the rest. With a placement of size 0, the driver chooses one. */
	struct mig_instance instance;
};

/* Makes the call. It is an nvml_step, with a struct mig_step as its data. */
enum rmt_status mig_step_run(const struct nvml *nvml, nvml_device device, void *step,
			     struct rmt_error *err);

struct mig_title {
	char text[128];
};

/* Names the step's instance, as in "GPU instance 2 (3g.20gb)". */
struct mig_title mig_step_title(const struct mig_step *step);

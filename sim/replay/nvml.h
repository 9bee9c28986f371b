// SPDX-License-Identifier: MIT
/* Replaying NVML's calls. */
#pragma once

#include "sim/replay/state.h"

/* Answers the struct library_call at `argument` in the caller's memory. */
int nvml_answer(struct sim_driver *driver, struct sim_caller *caller, uint64_t argument);
/* Tells the machine whether there was a library, and of which version. */
void nvml_describe_library(const struct replay *replay, struct sim_machine *machine);

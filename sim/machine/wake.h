// SPDX-License-Identifier: MIT
/* Whether a GPU runs and is awake. Any process of the run may change that. */
#pragma once

#include "sim/machine/machine.h"

/* Starts or stops an unused GPU. Call it after a change to what keeps the GPU running. */
void sim_gpu_settle(struct sim_gpu *gpu);
/* Wakes a suspended GPU. The supervisor updates the host tree before anyone next reads it. */
void sim_gpu_wake(struct sim_machine *machine, struct sim_gpu *gpu);
/* Wakes every running GPU, as any call to RM does, whichever GPU it is about. */
void sim_wake_for_call(struct sim_machine *machine);

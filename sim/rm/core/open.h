// SPDX-License-Identifier: MIT
/* Opening a node, which may have to wait for its GPU to start. */
#pragma once

#include "sim/rm/core/call.h"

/* Returns 0, a negative errno or SIM_HELD. */
int drv_file_open(struct drv_call *call, struct sim_file *open, int flags);
/* Returns 0 once a non-blocking open of the call's file has ended, and SIM_HELD until then. */
int drv_file_wait(struct drv_call *call);
/* Completes the non-blocking opens that are due, and returns when the next one is. */
uint64_t drv_opens_tick(struct drv_model *model, uint64_t now_ns);

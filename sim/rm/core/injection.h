// SPDX-License-Identifier: MIT
/* The faults that make a call fail or take long. */
#pragma once

#include "sim/rm/core/call.h"

/*
 * Returns drv_injected if `rm-error` fails this call. `gpu` is NULL until the call has reached one.
 */
drv_status drv_injected_error(struct drv_call *call, const struct sim_gpu *gpu);
/* Returns how long `slow-call` makes this call take, or 0. */
uint32_t drv_injected_delay_ms(const struct drv_call *call, const struct sim_gpu *gpu);
/* Runs the handler, unless this is the call that `fail-call` is waiting for. */
drv_status drv_count_toward_failure(struct drv_call *call,
				    drv_status (*handler)(struct drv_call *call));

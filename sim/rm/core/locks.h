// SPDX-License-Identifier: MIT
/* Making a call wait for RM's locks, or for a hung GPU. */
#pragma once

#include "lib/base/clock.h"
#include "sim/rm/core/call.h"

/* Only another process can end a hang, so a call on a hung GPU is tried again this often. */
#define DRV_HANG_RETRY (20 * MILLISECOND)

/* Returns drv_blocked until the locks are free, and then until the delay of `slow-call` is over. */
drv_status drv_take_locks(struct drv_call *call, enum abi_api_lock api, enum abi_gpu_locks gpus,
			  const struct sim_gpu *gpu);
/* Asks the supervisor to repeat a call whose status is drv_blocked, and returns SIM_HELD. */
int drv_hold(struct drv_call *call);

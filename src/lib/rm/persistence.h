// SPDX-License-Identifier: MIT
/*
 * The driver's own, legacy persistence mode (device_ctrl.c), which ends when the GPU is unbound.
 * nvidia-persistenced does not use it, but keeps the GPU's node open instead.
 */
#pragma once

#include "lib/rm/device.h"

enum rmt_status rm_read_persistence(const struct rm_device *device, bool *is_on,
				    struct rmt_error *err);
/* Changes the mode if it differs, which only an administrator may, and reads it back. */
enum rmt_status rm_set_persistence(const struct rm_device *device, bool on, struct rmt_error *err);

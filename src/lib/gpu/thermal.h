// SPDX-License-Identifier: MIT
#pragma once

#include "lib/rm/device.h"

/*
 * Reads the GPU's temperature with a control, from driver 575 on. The kernel may copy it from the
 * telemetry page at any age, so it shows where the page keeps it, but is no fresh reading.
 */
enum rmt_status thermal_read_gpu(const struct rm_device *device, int *celsius,
				 struct rmt_error *err);

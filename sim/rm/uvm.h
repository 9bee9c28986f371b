// SPDX-License-Identifier: MIT
/* /dev/nvidia-uvm. */
#pragma once

#include "sim/rm/core/call.h"

int drv_uvm_ioctl(struct drv_call *call, uint32_t request, uint64_t argument);
void drv_uvm_close(struct drv_model *model, struct drv_file *file);

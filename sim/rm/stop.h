// SPDX-License-Identifier: MIT
/* What the driver gives up when a GPU stops. */
#pragma once

#include "sim/rm/core/model.h"

/* Undoes sim_gpu_opened(). If the GPU then stops, its objects are freed. */
void drv_gpu_close(struct drv_model *model, struct sim_gpu *gpu);
/* Frees the objects of each GPU that a fault or an unbind has stopped. */
void drv_gpus_tick(struct drv_model *model, uint64_t now_ns);

// SPDX-License-Identifier: MIT
#pragma once

#include "lib/gpu/inventory.h"

void gpu_info_fill(struct rmt_gpu_info *info, const struct gpu *gpu, const char *driver_version);
/* Scans, and identifies the GPUs that are awake if asked to, or if the driver is too old for RM. */
enum rmt_status gpus_find(struct inventory *inventory, bool identify, struct rmt_error *err);

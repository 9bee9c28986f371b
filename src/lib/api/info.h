// SPDX-License-Identifier: MIT
/* The list of GPUs, as the public calls see it. */
#pragma once

#include "lib/gpu/inventory.h"

void gpu_info_fill(struct rmt_gpu_info *info, const struct gpu *gpu, const char *driver_version);
/* Lists the GPUs, with the UUIDs of those that are awake if `identify` is set or RM is absent. */
enum rmt_status gpus_find(struct inventory *inventory, bool identify, struct rmt_error *err);

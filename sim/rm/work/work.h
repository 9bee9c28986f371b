// SPDX-License-Identifier: MIT
/* Running the channels' work. */
#pragma once

#include "sim/rm/core/model.h"

/* Gives each running channel a turn, and returns when to come again. */
uint64_t drv_work_tick(struct drv_model *model, uint64_t now_ns);

// SPDX-License-Identifier: MIT
/* The usermode page, on which clients ring their channels' doorbells. */
#pragma once

#include "sim/rm/core/object.h"

extern const struct drv_kind drv_usermode_kind;

/* Starts the channels whose doorbells have rung. Returns whether any had. */
bool drv_doorbells_listen(struct drv_model *model, uint64_t now_ns);

// SPDX-License-Identifier: MIT
/* Event objects, and what sets them off. */
#pragma once

#include "sim/rm/core/call.h"

extern const struct drv_kind drv_event_kind;
extern const struct drv_control_handler drv_event_controls[];

/* Raises a non-stall interrupt, which is named as in NV2080_NOTIFIERS. */
void drv_events_interrupt(struct drv_model *model, const struct sim_gpu *gpu, const char *name);
/* Posts an event for each new Xid in the kernel's log. */
void drv_events_follow_log(struct drv_model *model);

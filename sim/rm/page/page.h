// SPDX-License-Identifier: MIT
/* The telemetry page's objects and its polling. */
#pragma once

#include "sim/rm/core/call.h"

extern const struct drv_kind drv_page_kind;
extern const struct drv_control_handler drv_page_controls[];

/* Rewrites the page's memory figures. Call it when the use of video memory or BAR1 has changed. */
void drv_page_update_memory(struct drv_model *model, const struct sim_gpu *gpu);
/* Discards the page of a GPU that has stopped. Files that show it keep its last contents. */
void drv_page_forget(struct drv_page *page);
/* Polls each GPU for which a poll is due, and returns when the next one is. */
uint64_t drv_pages_tick(struct drv_model *model, uint64_t now_ns);

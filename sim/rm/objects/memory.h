// SPDX-License-Identifier: MIT
/* The classes of physical memory. */
#pragma once

#include "sim/rm/core/call.h"
#include "sim/rm/objects/storage.h"

extern const struct drv_kind drv_video_kind, drv_system_kind, drv_caller_memory_kind;

/* Returns the storage behind a handle of the client, or NULL. */
struct drv_storage *drv_storage_of(struct drv_object *client, uint64_t handle);
/* Makes the checks that all classes with NV_MEMORY_ALLOCATION_PARAMS share. */
drv_status drv_check_memory_params(const struct drv_call *call);
/* Gives the page size that the parameters ask for, or 0 for the default. */
drv_status drv_asked_page_size(const struct drv_call *call, uint64_t *page_size);
/* Gives the alignment that the parameters ask for, but at least the page size. */
drv_status drv_asked_alignment(const struct drv_call *call, uint64_t page_size,
			       uint64_t *alignment);
bool drv_has_alloc_flag(const struct drv_call *call, const char *flag);
/* Tells the caller, in the parameters, where the allocation lies. */
void drv_report_extent(const struct drv_call *call, uint64_t start, uint64_t size,
		       uint64_t alignment);

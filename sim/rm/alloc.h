// SPDX-License-Identifier: MIT
/* Allocating and freeing objects. */
#pragma once

#include "sim/rm/core/call.h"

/* Handles NV_ESC_RM_ALLOC. */
drv_status drv_alloc(struct drv_call *call);
/* Handles NV_ESC_RM_ALLOC_MEMORY. */
drv_status drv_alloc_memory(struct drv_call *call);
/* Handles NV_ESC_RM_FREE. */
drv_status drv_free(struct drv_call *call);
/* Frees an object, after its children and the objects that depend on it. */
void drv_object_destroy(struct drv_model *model, struct drv_object *object);

// SPDX-License-Identifier: MIT
/* Mapping an object for the CPU. */
#pragma once

#include "sim/rm/core/call.h"

/* Takes the locks of a mapping, and blocks while call->gpu hangs. It succeeds on a lost GPU. */
drv_status drv_enter_mapping(struct drv_call *call);
drv_status drv_map_memory(struct drv_call *call);
drv_status drv_unmap_memory(struct drv_call *call);
void drv_unmap_all(struct drv_model *model, struct drv_object *object);
/* Detaches a file from whatever it maps. Call it before the file's memory is freed. */
void drv_file_stop_showing(struct drv_file *file);
int drv_mmap(struct drv_call *call, const struct sim_mmap *request);

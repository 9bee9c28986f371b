// SPDX-License-Identifier: MIT
/* Replaying the mappings of objects. */
#pragma once

#include "sim/replay/request.h"

/* Handles NV_ESC_RM_MAP_MEMORY. */
int mapping_prepare(const struct replay_request *request);
/* Handles NV_ESC_RM_UNMAP_MEMORY. */
int mapping_release(const struct replay_request *request);
/* Allows an mmap if the recording has the contents of what the file shows. */
int mapping_check(struct sim_driver *driver, struct sim_caller *caller, struct sim_file *file,
		  const struct sim_mmap *request);
void mapping_close(struct replay *replay, struct sim_file *file);
/* Updates the mapped telemetry pages that are due, and returns when the next one is. */
uint64_t mappings_tick(struct sim_driver *driver, uint64_t now_ns);

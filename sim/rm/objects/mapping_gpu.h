// SPDX-License-Identifier: MIT
/* Mapping memory for the GPU. */
#pragma once

#include "sim/rm/core/call.h"
#include "sim/rm/objects/page_tables.h"

/* Removes the parts of a mapper's mappings that lie in the span. A NULL mapper stands for UVM. */
drv_status drv_gpu_unmap_span(struct drv_model *model, struct drv_space *space,
			      const struct drv_mapper *mapper, uint64_t start, uint64_t size);
drv_status drv_map_dma(struct drv_call *call);
drv_status drv_unmap_dma(struct drv_call *call);

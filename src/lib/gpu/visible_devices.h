// SPDX-License-Identifier: MIT
/* Which GPUs a CUDA process may use. Sets of GPUs have a bit for each position in the inventory. */
#pragma once

#include "lib/gpu/inventory.h"

struct cuda_view {
	const char *list; /* its CUDA_VISIBLE_DEVICES at its start, or NULL */
	int ranks[RMT_MAX_GPUS]; /* CUDA numbers GPUs by rising rank, and then in PCI order */
	uint32_t present; /* those whose nodes are in its /dev */
	uint32_t opened; /* those whose nodes it has open; 0 if that is unknown */
};

/* Returns the GPUs that `view->list` names if CUDA finds only `found`. Identify the GPUs first. */
uint32_t visible_devices_listed(const struct inventory *inventory, const struct cuda_view *view,
				uint32_t found);
/* Returns the GPUs that the process may use. If the view is ambiguous, only those that are sure. */
uint32_t visible_devices(const struct inventory *inventory, const struct cuda_view *view);

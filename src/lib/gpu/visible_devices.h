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

/* Those that the list names, if CUDA finds only the GPUs in `found`. They must be identified. */
uint32_t visible_devices_listed(const struct inventory *inventory, const struct cuda_view *view,
				uint32_t found);
/* Where the view can be read in two ways, it gives the GPUs that both allow. */
uint32_t visible_devices(const struct inventory *inventory, const struct cuda_view *view);

// SPDX-License-Identifier: MIT
/* The count and time of each kernel and kind of copy on one GPU, in bounded memory. */
#pragma once

#include "features/profile/feed.h"

enum {
	TOTALS_PLACES = 8192,
	KERNEL_NAMES_SIZE = 4 << 20,
};

struct total {
	const char *name; /* NULL for the kernels whose names found no room */
	uint64_t hash;
	uint8_t kind; /* enum record_kind */
	uint64_t count, time, longest, bytes;
};

/* Start it zeroed. */
struct totals {
	size_t count, names_used;
	struct total items[TOTALS_PLACES];
	char names[KERNEL_NAMES_SIZE];
};

void totals_add(struct totals *totals, const struct work *work);
/* Sorts the used items to the front, by kind and then falling time. Add nothing afterwards. */
void totals_rank(struct totals *totals);

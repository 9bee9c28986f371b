// SPDX-License-Identifier: MIT
/*
 * When a GPU had work, in bounded memory. Spans come in any order. The newest are all kept; of
 * older ones only the long gaps are, so a very late span is missed where it falls in a short gap.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	BUSY_SPANS = 1 << 17,
	BUSY_LONG_GAPS = 64,
};

struct span {
	int64_t start, end;
};

/* Start it zeroed. */
struct busy {
	size_t count;
	bool is_unsorted;
	int64_t closed_gaps; /* idle time that lies within the spans */
	struct span spans[BUSY_SPANS];
};

void busy_add(struct busy *busy, struct span span);
/* The time in which any span ran. */
int64_t busy_time(struct busy *busy);
/* Lists the longest gaps between spans, longest first, and returns how many it stored. */
size_t busy_long_gaps(struct busy *busy, struct span gaps[BUSY_LONG_GAPS]);

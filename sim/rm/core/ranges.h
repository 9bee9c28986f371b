// SPDX-License-Identifier: MIT
/* An ordered set of ranges that do not overlap. Every operation takes logarithmic time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A member of whatever it describes. Its end must not pass 2^63. */
struct rm_range {
	uint64_t start, size;

	struct rm_range *parent, *left, *right;
	uint64_t gap; /* free space just below `start` */
	uint64_t widest_gap; /* in this subtree */
};

struct rm_ranges {
	struct rm_range *root;
};

/* Where a new range may go. `high` is exclusive, and `alignment` is not 0. */
struct rm_placement {
	uint64_t low, high, size, alignment;
};

static inline uint64_t rm_range_end(const struct rm_range *range)
{
	return range->start + range->size;
}

/* The range's place must be free. */
void rm_ranges_insert(struct rm_ranges *ranges, struct rm_range *range);
void rm_ranges_remove(struct rm_ranges *ranges, struct rm_range *range);
/* The first range that ends above `point`, or NULL. */
struct rm_range *rm_ranges_from(const struct rm_ranges *ranges, uint64_t point);
/* The first range that overlaps these bytes, or NULL. */
struct rm_range *rm_ranges_overlap(const struct rm_ranges *ranges, uint64_t start, uint64_t size);
/* Finds room for `range`, and inserts it. */
bool rm_ranges_place(struct rm_ranges *ranges, struct rm_range *range, struct rm_placement where);

static inline struct rm_range *rm_ranges_find(const struct rm_ranges *ranges, uint64_t point)
{
	return rm_ranges_overlap(ranges, point, 1);
}

static inline struct rm_range *rm_ranges_next(const struct rm_ranges *ranges,
					      const struct rm_range *range)
{
	return rm_ranges_from(ranges, rm_range_end(range));
}

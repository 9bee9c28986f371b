// SPDX-License-Identifier: MIT
/* An ordered set of ranges that do not overlap. Every operation takes logarithmic time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One range, embedded in the struct that it belongs to. Its end must not pass 2^63. */
struct drv_range {
	uint64_t start, size;

	struct drv_range *parent, *left, *right;
	uint64_t gap; /* free space just below `start` */
	uint64_t widest_gap; /* in this subtree */
};

struct drv_ranges {
	struct drv_range *root;
};

/* Where a new range may go. `high` is exclusive, and `alignment` is not 0. */
struct drv_placement {
	uint64_t low, high, size, alignment;
};

static inline uint64_t drv_range_end(const struct drv_range *range)
{
	return range->start + range->size;
}

/* Inserts a range, which must not overlap any in the set. */
void drv_ranges_insert(struct drv_ranges *ranges, struct drv_range *range);
void drv_ranges_remove(struct drv_ranges *ranges, struct drv_range *range);
/* Returns the first range that ends above `point`, or NULL. */
struct drv_range *drv_ranges_from(const struct drv_ranges *ranges, uint64_t point);
/* Returns the first range that overlaps these bytes, or NULL. */
struct drv_range *drv_ranges_overlap(const struct drv_ranges *ranges, uint64_t start,
				     uint64_t size);
/* Finds room for `range`, and inserts it. */
bool drv_ranges_place(struct drv_ranges *ranges, struct drv_range *range,
		      struct drv_placement where);

static inline struct drv_range *drv_ranges_find(const struct drv_ranges *ranges, uint64_t point)
{
	return drv_ranges_overlap(ranges, point, 1);
}

static inline struct drv_range *drv_ranges_next(const struct drv_ranges *ranges,
						const struct drv_range *range)
{
	return drv_ranges_from(ranges, drv_range_end(range));
}

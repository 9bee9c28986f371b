// SPDX-License-Identifier: MIT
/* A treap, in which each node also knows the widest gap below it, so that room is found fast. */
#include <stddef.h>

#include "lib/base/util.h"
#include "sim/rm/core/ranges.h"

static uint64_t priority(const struct drv_range *range)
{
	uint64_t bits = (range->start + 1) * UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
	return bits ^ bits >> 32;
}

static uint64_t widest_gap(const struct drv_range *subtree)
{
	return subtree ? subtree->widest_gap : 0;
}

static void measure(struct drv_range *range)
{
	uint64_t below = MAX(widest_gap(range->left), widest_gap(range->right));
	range->widest_gap = MAX(range->gap, below);
}

static void measure_upwards(struct drv_range *range)
{
	for (; range; range = range->parent)
		measure(range);
}

static struct drv_range **link_to(struct drv_ranges *ranges, const struct drv_range *range)
{
	if (!range->parent)
		return &ranges->root;
	return range->parent->left == range ? &range->parent->left : &range->parent->right;
}

/* Makes `child` the parent of `parent`. */
static void rotate(struct drv_ranges *ranges, struct drv_range *parent, struct drv_range *child)
{
	bool from_left = parent->left == child;
	struct drv_range **inner = from_left ? &child->right : &child->left;
	*link_to(ranges, parent) = child;
	child->parent = parent->parent;
	*(from_left ? &parent->left : &parent->right) = *inner;
	if (*inner)
		(*inner)->parent = parent;
	*inner = parent;
	parent->parent = child;
	measure(parent);
	measure(child);
}

void drv_ranges_insert(struct drv_ranges *ranges, struct drv_range *range)
{
	struct drv_range **link = &ranges->root, *next = NULL;
	range->parent = range->left = range->right = NULL;
	range->gap = range->start;
	while (*link) {
		struct drv_range *other = range->parent = *link;
		if (range->start < other->start) {
			next = other;
			link = &other->left;
		} else {
			range->gap = range->start - drv_range_end(other);
			link = &other->right;
		}
	}
	*link = range;
	if (next)
		next->gap = next->start - drv_range_end(range);
	measure_upwards(range);
	while (range->parent && priority(range) > priority(range->parent))
		rotate(ranges, range->parent, range);
}

void drv_ranges_remove(struct drv_ranges *ranges, struct drv_range *range)
{
	struct drv_range *next = drv_ranges_next(ranges, range);
	while (range->left || range->right) {
		bool left_rises = !range->right ||
				  (range->left && priority(range->left) > priority(range->right));
		rotate(ranges, range, left_rises ? range->left : range->right);
	}
	*link_to(ranges, range) = NULL;
	measure_upwards(range->parent);
	if (next) {
		next->gap += range->gap + range->size;
		measure_upwards(next);
	}
}

struct drv_range *drv_ranges_from(const struct drv_ranges *ranges, uint64_t point)
{
	struct drv_range *found = NULL;
	for (struct drv_range *range = ranges->root; range;) {
		if (drv_range_end(range) > point) {
			found = range;
			range = range->left;
		} else {
			range = range->right;
		}
	}
	return found;
}

struct drv_range *drv_ranges_overlap(const struct drv_ranges *ranges, uint64_t start, uint64_t size)
{
	struct drv_range *range = drv_ranges_from(ranges, start);
	return range && (range->start <= start || range->start - start < size) ? range : NULL;
}

static const struct drv_range *first_with_gap(const struct drv_range *subtree, uint64_t gap)
{
	while (subtree && (widest_gap(subtree->left) >= gap || subtree->gap < gap))
		subtree = widest_gap(subtree->left) >= gap ? subtree->left : subtree->right;
	return subtree;
}

static const struct drv_range *next_with_gap(const struct drv_range *range, uint64_t gap)
{
	while (widest_gap(range->right) < gap) {
		while (range->parent && range->parent->right == range)
			range = range->parent;
		range = range->parent;
		if (!range || range->gap >= gap)
			return range;
	}
	return first_with_gap(range->right, gap);
}

static bool fits(struct drv_placement where, uint64_t from, uint64_t to, uint64_t *start)
{
	uint64_t end = MIN(to, where.high);
	*start = round_up(MAX(from, where.low), where.alignment);
	return *start <= end && where.size <= end - *start;
}

/* Looks at the first gap, at those of at least `gap`, and at what lies above the last range. */
static bool find_room(const struct drv_ranges *ranges, struct drv_placement where, uint64_t gap,
		      uint64_t *start)
{
	for (const struct drv_range *range = drv_ranges_from(ranges, where.low); range;
	     range = next_with_gap(range, gap)) {
		if (range->start - range->gap >= where.high)
			return false;
		if (fits(where, range->start - range->gap, range->start, start))
			return true;
	}
	const struct drv_range *last = ranges->root;
	while (last && last->right)
		last = last->right;
	return fits(where, last ? drv_range_end(last) : 0, where.high, start);
}

/* Gaps that fit however they are aligned come first, since the others must be tried one by one. */
bool drv_ranges_place(struct drv_ranges *ranges, struct drv_range *range,
		      struct drv_placement where)
{
	uint64_t start = 0;
	if (!where.size || where.low >= where.high || where.size > where.high ||
	    where.alignment > where.high + where.size)
		return false;
	if (!find_room(ranges, where, where.size + where.alignment - 1, &start) &&
	    !find_room(ranges, where, where.size, &start))
		return false;
	range->start = start;
	range->size = where.size;
	drv_ranges_insert(ranges, range);
	return true;
}

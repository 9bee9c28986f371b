// SPDX-License-Identifier: MIT
#include "features/profile/totals.h"

#include <stdlib.h>

#include "lib/base/util.h"

enum {
	MAX_KERNELS = TOTALS_PLACES / 2
};

static struct total *place_of(struct totals *totals, uint8_t kind, uint64_t hash)
{
	for (uint64_t i = hash;; i++) {
		struct total *total = &totals->items[i % TOTALS_PLACES];
		if (!total->count || (total->hash == hash && total->kind == kind))
			return total;
	}
}

static struct total *new_total(struct totals *totals, const struct work *work)
{
	uint8_t kind = work->record.kind;
	size_t size = strlen(work->name) + 1;
	if (kind == RECORD_KERNEL &&
	    (totals->count >= MAX_KERNELS || totals->names_used + size > KERNEL_NAMES_SIZE))
		return place_of(totals, RECORD_KERNEL, 0);
	struct total *total = place_of(totals, kind, work->name_hash);
	*total = (struct total){ work->name, work->name_hash, kind };
	if (kind == RECORD_KERNEL) {
		total->name = memcpy(totals->names + totals->names_used, work->name, size);
		totals->names_used += size;
	}
	return total;
}

void totals_add(struct totals *totals, const struct work *work)
{
	const struct record *record = &work->record;
	struct total *total = place_of(totals, record->kind, work->name_hash);
	if (!total->count)
		total = new_total(totals, work);
	uint64_t time = record->end - record->start;
	totals->count += !total->count++;
	total->time += time;
	total->longest = MAX(total->longest, time);
	total->bytes += record->bytes;
}

static int compare_totals(const void *first, const void *second)
{
	const struct total *a = first;
	const struct total *b = second;
	if (!a->count || !b->count)
		return !a->count - !b->count;
	return a->kind != b->kind ? a->kind - b->kind : compare_numbers(b->time, a->time);
}

void totals_rank(struct totals *totals)
{
	qsort(totals->items, TOTALS_PLACES, sizeof(*totals->items), compare_totals);
}

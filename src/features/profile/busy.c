// SPDX-License-Identifier: MIT
#include "features/profile/busy.h"

#include <stdlib.h>

#include "lib/base/util.h"

static int compare_starts(const void *first, const void *second)
{
	const struct span *a = first;
	const struct span *b = second;
	return (a->start > b->start) - (a->start < b->start);
}

static void append(struct busy *busy, struct span span)
{
	struct span *last = busy->count ? &busy->spans[busy->count - 1] : NULL;
	if (last && span.start >= last->start && span.start <= last->end) {
		last->end = MAX(last->end, span.end);
		return;
	}
	busy->is_unsorted |= last && span.start < last->start;
	busy->spans[busy->count++] = span;
}

static void merge(struct busy *busy)
{
	size_t count = busy->count;
	if (!busy->is_unsorted)
		return;
	qsort(busy->spans, count, sizeof(*busy->spans), compare_starts);
	busy->count = 0;
	busy->is_unsorted = false;
	for (size_t i = 0; i < count; i++)
		append(busy, busy->spans[i]);
}

static int64_t length_of(struct span span)
{
	return span.end - span.start;
}

static size_t find_long_gaps(const struct span *spans, size_t count,
			     struct span gaps[BUSY_LONG_GAPS])
{
	size_t found = 0;
	for (size_t i = 1; i < count; i++) {
		const struct span gap = { spans[i - 1].end, spans[i].start };
		size_t place = found;
		for (; place && length_of(gaps[place - 1]) < length_of(gap); place--)
			if (place < BUSY_LONG_GAPS)
				gaps[place] = gaps[place - 1];
		if (place < BUSY_LONG_GAPS)
			gaps[place] = gap;
		found += found < BUSY_LONG_GAPS;
	}
	return found;
}

static void close_old_gaps(struct busy *busy)
{
	struct span kept[BUSY_LONG_GAPS];
	size_t count = busy->count;
	size_t old = count - BUSY_SPANS / 2;
	size_t kept_count = find_long_gaps(busy->spans, old, kept);
	size_t next_kept = 0;
	qsort(kept, kept_count, sizeof(*kept), compare_starts);
	busy->count = 1;
	for (size_t i = 1; i < count; i++) {
		struct span *last = &busy->spans[busy->count - 1];
		bool is_kept = next_kept < kept_count && kept[next_kept].start == last->end;
		next_kept += is_kept;
		if (is_kept || i >= old) {
			busy->spans[busy->count++] = busy->spans[i];
		} else {
			busy->closed_gaps += busy->spans[i].start - last->end;
			last->end = busy->spans[i].end;
		}
	}
}

void busy_add(struct busy *busy, struct span span)
{
	if (busy->count == BUSY_SPANS) {
		merge(busy);
		if (busy->count > BUSY_SPANS / 2)
			close_old_gaps(busy);
	}
	append(busy, span);
}

int64_t busy_time(struct busy *busy)
{
	int64_t time = -busy->closed_gaps;
	merge(busy);
	for (size_t i = 0; i < busy->count; i++)
		time += length_of(busy->spans[i]);
	return time;
}

size_t busy_long_gaps(struct busy *busy, struct span gaps[BUSY_LONG_GAPS])
{
	merge(busy);
	return find_long_gaps(busy->spans, busy->count, gaps);
}

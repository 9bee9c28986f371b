// SPDX-License-Identifier: MIT
#include "features/vram/store.h"

#include <string.h>

/* Requests are served in spans of at most so many pages, which fit one batch and the stack. */
enum {
	SPAN_PAGES = 512
};

_Static_assert((int)SPAN_PAGES <= (int)MAX_BATCH &&
		       SPAN_PAGES * (uint64_t)DISK_PAGE <= STAGING_SIZE,
	       "a span fits one batch");

struct disk_range {
	struct store *store;
	uint64_t offset, size;
	uint8_t *bytes; /* NULL for zeros */
	bool may_trim;
	struct range range;
};

/* The part of a span that lies in one page. */
struct piece {
	uint32_t offset, size;
	uint32_t position; /* in the span */
};

/* What a change to a span will do. Nothing of it shows before its transfers have succeeded. */
struct plan {
	uint32_t entries[SPAN_PAGES]; /* the new ones */
	uint32_t homeless[SPAN_PAGES];
	size_t homeless_count;
	const uint8_t *sources[SPAN_PAGES]; /* of what is to be written there, or NULL */
	bool is_whole[SPAN_PAGES]; /* the source is a whole page, not the span's piece of it */
	uint8_t edges[2][DISK_PAGE];
};

static const uint8_t zeros[DISK_PAGE];

static size_t size_of_entries(const struct store *store)
{
	return store->size / DISK_PAGE * sizeof(*store->entries);
}

enum rmt_status store_open(struct store *store, struct backend *backend, unsigned queues,
			   uint64_t size, bool keeps_slabs, struct rmt_error *err)
{
	*store = (struct store){ .size = size,
				 .locks = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER } };
	tally(&store->counters, COUNT_SIZE, (int64_t)size);
	mover_init(&store->mover, backend, queues, &store->counters);
	store->entries = table_create(size_of_entries(store), keeps_slabs);
	store->bounce = table_create((size_t)BOUNCE_PAGES * DISK_PAGE, false);
	if (!store->entries || !store->bounce)
		return fail_no_memory(err);
	return slots_init(&store->slots, backend, size / DISK_PAGE, keeps_slabs, &store->counters,
			  err);
}

void store_close(struct store *store)
{
	slots_free(&store->slots);
	table_destroy((void *)store->entries, size_of_entries(store));
	table_destroy(store->bounce, (size_t)BOUNCE_PAGES * DISK_PAGE);
}

void add_transfer(struct transfer *list, size_t *count, struct transfer transfer)
{
	struct transfer *last = *count ? &list[*count - 1] : NULL;
	if (last && last->slab == transfer.slab && last->offset + last->size == transfer.offset &&
	    last->bytes + last->size == transfer.bytes)
		last->size += transfer.size;
	else
		list[(*count)++] = transfer;
}

static struct piece piece_of(const struct disk_range *span, uint64_t page)
{
	uint64_t start = MAX(span->offset, page * DISK_PAGE);
	uint64_t end = MIN(span->offset + span->size, (page + 1) * DISK_PAGE);
	return (struct piece){ start % DISK_PAGE, end - start, start - span->offset };
}

static int read_span(const struct disk_range *span)
{
	struct store *store = span->store;
	struct transfer transfers[SPAN_PAGES];
	size_t count = 0;
	for (uint64_t page = span->range.first; page <= span->range.last; page++) {
		struct piece piece = piece_of(span, page);
		uint8_t *bytes = span->bytes + piece.position;
		uint32_t entry = entry_of(store, page);
		if (has_data(entry))
			add_transfer(transfers, &count,
				     slot_transfer(&store->slots, slot_in(entry), piece.offset,
						   piece.size, bytes, false));
		else
			memset(bytes, 0, piece.size);
	}
	return mover_run(&store->mover, transfers, count);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	return bytes == zeros || memcmp(bytes, zeros, size) == 0;
}

/* Small trims add up: whether the page will be all zeros once this piece of it is. */
static int rest_is_zero(struct store *store, uint32_t entry, struct piece piece, uint8_t *scratch,
			bool *result)
{
	const struct transfer whole =
		slot_transfer(&store->slots, slot_in(entry), 0, DISK_PAGE, scratch, false);
	int error = mover_run(&store->mover, &whole, 1);
	memset(scratch + piece.offset, 0, piece.size);
	*result = !error && is_zero(scratch, DISK_PAGE);
	return error;
}

static int plan_page(const struct disk_range *span, struct plan *plan, size_t index)
{
	uint64_t page = span->range.first + index;
	struct piece piece = piece_of(span, page);
	uint32_t entry = entry_of(span->store, page);
	const uint8_t *source = span->bytes ? span->bytes + piece.position : zeros;
	uint8_t *edge = plan->edges[index > 0];
	bool is_part = piece.size < DISK_PAGE;
	bool ends_zero = is_zero(source, piece.size);
	int error = ends_zero && is_part && has_data(entry)
			    ? rest_is_zero(span->store, entry, piece, edge, &ends_zero)
			    : 0;
	/* Zeros written as data leave a reservation standing; only a trim takes it. */
	bool is_reserved = (entry & READS_AS_ZERO) && (span->bytes || is_part);
	plan->sources[index] = NULL;
	plan->is_whole[index] = false;
	if (ends_zero && span->may_trim && !is_reserved) {
		plan->entries[index] = 0;
		return error;
	}
	plan->entries[index] = (entry & ~READS_AS_ZERO) | (ends_zero ? READS_AS_ZERO : 0);
	if (!entry)
		plan->homeless[plan->homeless_count++] = page;
	if (ends_zero)
		return error;
	plan->sources[index] = source;
	/* A slot holds whatever was there before, so the first write to it covers all of it. */
	if (is_part && !has_data(entry)) {
		memset(edge, 0, DISK_PAGE);
		memcpy(edge + piece.offset, plan->sources[index], piece.size);
		plan->sources[index] = edge;
		plan->is_whole[index] = true;
	}
	return error;
}

static int carry_out(const struct disk_range *span, const struct plan *plan, size_t pages)
{
	struct store *store = span->store;
	struct transfer transfers[SPAN_PAGES];
	size_t count = 0;
	for (size_t i = 0; i < pages; i++) {
		struct piece piece = plan->is_whole[i] ? (struct piece){ 0, DISK_PAGE }
						       : piece_of(span, span->range.first + i);
		if (plan->sources[i])
			add_transfer(transfers, &count,
				     slot_transfer(&store->slots, slot_in(plan->entries[i]),
						   piece.offset, piece.size, plan->sources[i],
						   true));
	}
	return mover_run(&store->mover, transfers, count);
}

/* Returns how many slots it gave up. */
static size_t publish(const struct disk_range *span, const struct plan *plan, size_t pages)
{
	struct store *store = span->store;
	uint32_t freed[SPAN_PAGES];
	size_t count = 0;
	for (size_t i = 0; i < pages; i++) {
		uint32_t before = entry_of(store, span->range.first + i);
		if (before && !plan->entries[i])
			freed[count++] = slot_in(before);
		if (before != plan->entries[i])
			set_entry(store, span->range.first + i, plan->entries[i]);
	}
	slots_release(&store->slots, freed, count);
	return count;
}

static int change_span(const struct disk_range *span, bool *has_freed)
{
	struct store *store = span->store;
	size_t pages = span->range.last - span->range.first + 1;
	struct plan plan;
	uint32_t taken[SPAN_PAGES];
	int error = 0;
	plan.homeless_count = 0;
	for (size_t i = 0; !error && i < pages; i++)
		error = plan_page(span, &plan, i);
	const size_t homeless = plan.homeless_count;
	if (!error)
		error = slots_take(&store->slots, plan.homeless, homeless, taken);
	if (error)
		return error;
	for (size_t i = 0; i < homeless; i++)
		plan.entries[plan.homeless[i] - span->range.first] |= taken[i] + 1;
	error = carry_out(span, &plan, pages);
	if (error)
		slots_release(&store->slots, taken, homeless);
	else
		*has_freed |= publish(span, &plan, pages) > 0;
	return error;
}

static int serve(struct disk_range whole)
{
	struct store *store = whole.store;
	bool has_freed = false;
	int error = 0;
	for (uint64_t done = 0; !error && done < whole.size;) {
		struct disk_range span = whole;
		span.offset += done;
		span.bytes = whole.bytes ? whole.bytes + done : NULL;
		span.size = MIN(whole.size - done,
				(uint64_t)SPAN_PAGES * DISK_PAGE - span.offset % DISK_PAGE);
		span.range.first = span.offset / DISK_PAGE;
		span.range.last = (span.offset + span.size - 1) / DISK_PAGE;
		range_lock(&store->locks, &span.range);
		error = span.range.changes ? change_span(&span, &has_freed) : read_span(&span);
		range_unlock(&store->locks, &span.range);
		done += span.size;
	}
	if (has_freed)
		store_compact(store);
	return error;
}

int store_read(struct store *store, void *bytes, uint64_t size, uint64_t offset)
{
	return serve((struct disk_range){ store, offset, size, bytes });
}

int store_write(struct store *store, const void *bytes, uint64_t size, uint64_t offset)
{
	return serve((struct disk_range){ store, offset, size, (uint8_t *)bytes, true,
					  .range.changes = true });
}

int store_zero(struct store *store, uint64_t size, uint64_t offset, bool may_trim)
{
	return serve(
		(struct disk_range){ store, offset, size, NULL, may_trim, .range.changes = true });
}

static enum extent_kind kind_of(uint32_t entry)
{
	return !entry ? EXTENT_HOLE : has_data(entry) ? EXTENT_DATA : EXTENT_RESERVED;
}

uint64_t store_extent(const struct store *store, uint64_t offset, uint64_t limit,
		      enum extent_kind *kind)
{
	uint64_t page = offset / DISK_PAGE;
	*kind = kind_of(entry_of(store, page));
	do
		page++;
	while (page * DISK_PAGE < limit && kind_of(entry_of(store, page)) == *kind);
	return page * DISK_PAGE;
}

// SPDX-License-Identifier: MIT
/* Scattered trims leave slabs thinly used. Emptying some into the others gives memory back. */
#include "features/vram/store.h"

/* Pages that are locked, and on their way out of a slab. */
struct convoy {
	size_t count;
	struct range locks[BOUNCE_PAGES];
	uint32_t pages[BOUNCE_PAGES], from[BOUNCE_PAGES], to[BOUNCE_PAGES];
};

/* Only the first waits for its lock: holding one while waiting for another could deadlock. */
static bool join(struct store *store, struct convoy *convoy, uint32_t slot)
{
	uint32_t page = slots_page_in(&store->slots, slot);
	if (page == NO_PAGE)
		return true;
	struct range *lock = &convoy->locks[convoy->count];
	*lock = (struct range){ page, page, true };
	if (!convoy->count)
		range_lock(&store->locks, lock);
	else if (!range_try_lock(&store->locks, lock))
		return false;
	uint32_t entry = entry_of(store, page);
	if (entry && slot_in(entry) == slot) {
		convoy->pages[convoy->count] = page;
		convoy->from[convoy->count++] = slot;
	} else {
		range_unlock(&store->locks, lock);
	}
	return true;
}

static int carry(struct store *store, const struct convoy *convoy, const uint32_t *slots,
		 bool writes)
{
	struct transfer transfers[BOUNCE_PAGES];
	size_t count = 0;
	for (size_t i = 0; i < convoy->count; i++)
		if (has_data(entry_of(store, convoy->pages[i])))
			add_transfer(transfers, &count,
				     slot_transfer(&store->slots, slots[i], 0, DISK_PAGE,
						   store->bounce + i * DISK_PAGE, writes));
	return mover_run(&store->mover, transfers, count);
}

/* After any failure the pages simply stay where they were. */
static bool move(struct store *store, struct convoy *convoy)
{
	bool has_room = !slots_take(&store->slots, convoy->pages, convoy->count, convoy->to);
	bool is_moved = has_room && !carry(store, convoy, convoy->from, false) &&
			!carry(store, convoy, convoy->to, true);
	for (size_t i = 0; is_moved && i < convoy->count; i++)
		set_entry(store, convoy->pages[i],
			  (entry_of(store, convoy->pages[i]) & READS_AS_ZERO) |
				  (convoy->to[i] + 1));
	if (has_room)
		slots_release(&store->slots, is_moved ? convoy->from : convoy->to, convoy->count);
	if (is_moved)
		tally(&store->counters, COUNT_MOVED, (int64_t)convoy->count * DISK_PAGE);
	for (size_t i = 0; i < convoy->count; i++)
		range_unlock(&store->locks, &convoy->locks[i]);
	return is_moved;
}

static void drain(struct store *store, size_t slab)
{
	uint32_t end = (slab + 1) * SLAB_SLOTS;
	for (uint32_t slot = end - SLAB_SLOTS; slot < end;) {
		struct convoy convoy;
		convoy.count = 0;
		while (slot < end && convoy.count < BOUNCE_PAGES && join(store, &convoy, slot))
			slot++;
		if (!move(store, &convoy))
			return;
	}
}

void store_compact(struct store *store)
{
	size_t slab = 0;
	while (slots_begin_draining(&store->slots, &slab)) {
		drain(store, slab);
		if (!slots_end_draining(&store->slots))
			return;
	}
}

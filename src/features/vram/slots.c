// SPDX-License-Identifier: MIT
#include "features/vram/slots.h"

#include <errno.h>
#include <sys/mman.h>

#include "lib/base/value.h"

void *table_create(size_t size, bool is_resident)
{
	void *table = mmap(
		NULL, MAX(size, (size_t)1), PROT_READ | PROT_WRITE,
		MAP_PRIVATE | MAP_ANONYMOUS | (is_resident ? MAP_POPULATE : MAP_NORESERVE), -1, 0);
	return table == MAP_FAILED ? NULL : table;
}

void table_destroy(void *table, size_t size)
{
	if (table)
		munmap(table, MAX(size, (size_t)1));
}

static int hold(struct slots *slots, size_t index)
{
	void *memory = NULL;
	int error = slots->backend->type->create_slab(slots->backend, &memory);
	if (error)
		return error;
	slots->slabs[index].memory = memory;
	slots->slabs_held++;
	tally(slots->counters, COUNT_HELD, SLAB_SIZE);
	return 0;
}

static void let_go(struct slots *slots, struct slab *slab)
{
	slots->backend->type->destroy_slab(slots->backend, slab->memory);
	slab->memory = NULL;
	slots->slabs_held--;
	tally(slots->counters, COUNT_HELD, -(int64_t)SLAB_SIZE);
}

static size_t size_of_pages(const struct slots *slots)
{
	return slots->slab_count * SLAB_SLOTS * sizeof(*slots->pages);
}

enum rmt_status slots_init(struct slots *slots, struct backend *backend, uint64_t pages,
			   bool keeps_slabs, struct counters *counters, struct rmt_error *err)
{
	/* A slab that is being emptied takes nothing new, so another may stand in for it. */
	*slots = (struct slots){ backend,
				 counters,
				 PTHREAD_MUTEX_INITIALIZER,
				 .slab_count = (pages + SLAB_SLOTS - 1) / SLAB_SLOTS + !keeps_slabs,
				 .draining = SIZE_MAX,
				 .keeps_slabs = keeps_slabs };
	slots->slabs = table_create(slots->slab_count * sizeof(*slots->slabs), keeps_slabs);
	slots->pages = table_create(size_of_pages(slots), keeps_slabs);
	if (!slots->slabs || !slots->pages)
		return fail_no_memory(err);
	for (size_t i = 0; keeps_slabs && i < slots->slab_count; i++) {
		if (!hold(slots, i))
			continue;
		return fail(
			err, RMT_ERR_FAILED,
			"swap needs all its memory at once, but the device gave only %s; choose "
			"a smaller size",
			size_text(i * SLAB_SIZE).text);
	}
	return RMT_OK;
}

void slots_free(struct slots *slots)
{
	for (size_t i = 0; slots->slabs_held; i++)
		if (slots->slabs[i].memory)
			let_go(slots, &slots->slabs[i]);
	table_destroy(slots->slabs, slots->slab_count * sizeof(*slots->slabs));
	table_destroy(slots->pages, size_of_pages(slots));
}

static bool has_room(const struct slots *slots, size_t index)
{
	const struct slab *slab = &slots->slabs[index];
	return slab->memory && slab->used < SLAB_SLOTS && index != slots->draining;
}

/* Makes `current` a slab with room: one that is held, or else a new one. */
static int find_room(struct slots *slots)
{
	size_t spare = slots->slabs_held * SLAB_SLOTS - slots->slots_used;
	size_t vacant = SIZE_MAX;
	for (size_t step = 0; step < slots->slab_count && (spare || vacant == SIZE_MAX); step++) {
		size_t index = (slots->current + step) % slots->slab_count;
		if (has_room(slots, index)) {
			slots->current = index;
			return 0;
		}
		if (!slots->slabs[index].memory && vacant == SIZE_MAX)
			vacant = index;
	}
	int error = vacant == SIZE_MAX ? ENOSPC : hold(slots, vacant);
	if (!error)
		slots->current = vacant;
	/* Better to keep that slab than to refuse a write. */
	if (error && slots->draining != SIZE_MAX && slots->slabs[slots->draining].memory &&
	    slots->slabs[slots->draining].used < SLAB_SLOTS) {
		slots->current = slots->draining;
		return 0;
	}
	return error;
}

static uint32_t take_one(struct slots *slots, uint32_t page)
{
	struct slab *slab = &slots->slabs[slots->current];
	size_t word = 0;
	while (slab->taken[word] == UINT64_MAX)
		word++;
	unsigned bit = __builtin_ctzll(~slab->taken[word]);
	uint32_t slot = slots->current * SLAB_SLOTS + word * 64 + bit;
	slab->taken[word] |= BIT(bit);
	slab->used++;
	slots->slots_used++;
	slots->pages[slot] = page;
	return slot;
}

static void release_locked(struct slots *slots, const uint32_t *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct slab *slab = &slots->slabs[list[i] / SLAB_SLOTS];
		slab->taken[list[i] % SLAB_SLOTS / 64] &= ~BIT(list[i] % 64);
		slots->slots_used--;
		if (!--slab->used && !slots->keeps_slabs)
			let_go(slots, slab);
	}
}

int slots_take(struct slots *slots, const uint32_t *pages, size_t count, uint32_t *out)
{
	int error = 0;
	size_t taken = 0;
	if (!count)
		return 0;
	pthread_mutex_lock(&slots->lock);
	for (; taken < count && (has_room(slots, slots->current) || !(error = find_room(slots)));
	     taken++)
		out[taken] = take_one(slots, pages[taken]);
	if (error)
		release_locked(slots, out, taken);
	else
		tally(slots->counters, COUNT_USED, (int64_t)count * DISK_PAGE);
	pthread_mutex_unlock(&slots->lock);
	return error;
}

void slots_release(struct slots *slots, const uint32_t *list, size_t count)
{
	if (!count)
		return;
	pthread_mutex_lock(&slots->lock);
	release_locked(slots, list, count);
	tally(slots->counters, COUNT_USED, -(int64_t)count * DISK_PAGE);
	pthread_mutex_unlock(&slots->lock);
}

/* Up to a slab and an eighth of the data may lie unused: less would mean much more moving. */
bool slots_begin_draining(struct slots *slots, size_t *slab)
{
	if (slots->keeps_slabs)
		return false;
	pthread_mutex_lock(&slots->lock);
	size_t spare = slots->slabs_held * SLAB_SLOTS - slots->slots_used;
	bool begins = slots->draining == SIZE_MAX && spare >= SLAB_SLOTS + slots->slots_used / 8;
	for (size_t i = 0; begins && i < slots->slab_count; i++)
		if (slots->slabs[i].memory &&
		    (slots->draining == SIZE_MAX ||
		     slots->slabs[i].used < slots->slabs[slots->draining].used))
			slots->draining = i;
	*slab = slots->draining;
	pthread_mutex_unlock(&slots->lock);
	return begins;
}

uint32_t slots_page_in(struct slots *slots, uint32_t slot)
{
	pthread_mutex_lock(&slots->lock);
	bool is_taken =
		slots->slabs[slot / SLAB_SLOTS].taken[slot % SLAB_SLOTS / 64] & BIT(slot % 64);
	uint32_t page = is_taken ? slots->pages[slot] : NO_PAGE;
	pthread_mutex_unlock(&slots->lock);
	return page;
}

bool slots_end_draining(struct slots *slots)
{
	pthread_mutex_lock(&slots->lock);
	bool went = !slots->slabs[slots->draining].memory;
	slots->draining = SIZE_MAX;
	pthread_mutex_unlock(&slots->lock);
	return went;
}

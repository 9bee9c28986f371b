// SPDX-License-Identifier: MIT
/*
 * Device memory in slots of one page. Any page of the disk can lie in any slot, so that memory in
 * use follows the data, however scattered it is. Slabs are made as needed, and go when empty.
 */
#pragma once

#include <pthread.h>

#include "features/vram/backend.h"
#include "features/vram/counters.h"

#define DISK_PAGE 4096
#define NO_PAGE UINT32_MAX

enum {
	SLAB_SLOTS = SLAB_SIZE / DISK_PAGE
};

struct slab {
	void *memory; /* NULL while it is not held */
	uint64_t taken[SLAB_SLOTS / 64];
	uint16_t used;
};

struct slots {
	struct backend *backend;
	struct counters *counters;
	pthread_mutex_t lock;
	struct slab *slabs;
	uint32_t *pages; /* for each slot that is taken, the page that lies in it */
	size_t slab_count, slabs_held, slots_used;
	size_t current; /* the slab being filled */
	size_t draining; /* the one being emptied, or SIZE_MAX */
	bool keeps_slabs;
};

/* Makes room for `pages` pages. With `keeps_slabs` all device memory is taken now, and kept. */
enum rmt_status slots_init(struct slots *slots, struct backend *backend, uint64_t pages,
			   bool keeps_slabs, struct counters *counters, struct rmt_error *err);
void slots_free(struct slots *slots);

/* Takes a slot for each page, adjacent if possible. Returns 0, or ENOSPC or EIO and takes none. */
int slots_take(struct slots *slots, const uint32_t *pages, size_t count, uint32_t *out);
void slots_release(struct slots *slots, const uint32_t *list, size_t count);

/* Picks the emptiest slab to drain. False if little is wasted, or another thread is draining. */
bool slots_begin_draining(struct slots *slots, size_t *slab);
/* Returns the page that lies in the slot, or NO_PAGE if the slot is free. */
uint32_t slots_page_in(struct slots *slots, uint32_t slot);
/* Ends the draining, and returns whether the slab was emptied and given back. */
bool slots_end_draining(struct slots *slots);

/* Describes a transfer to or from a slot, which must stay taken until the transfer is done. */
static inline struct transfer slot_transfer(const struct slots *slots, uint32_t slot,
					    uint32_t offset, uint32_t size, const void *bytes,
					    bool writes)
{
	return (struct transfer){ slots->slabs[slot / SLAB_SLOTS].memory,
				  slot % SLAB_SLOTS * DISK_PAGE + offset, size, (uint8_t *)bytes,
				  writes };
}

/* Zeroed memory whose pages cost nothing until they are touched, unless `is_resident`. */
void *table_create(size_t size, bool is_resident);
void table_destroy(void *table, size_t size);

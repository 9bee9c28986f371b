// SPDX-License-Identifier: MIT
/* The disk: a table from its pages to slots of device memory. Any thread may make any request. */
#pragma once

#include "features/vram/mover.h"
#include "features/vram/range_lock.h"
#include "features/vram/slots.h"

/* The table has 31 bits for a slot. */
#define MAX_DISK_SIZE BIT(42)

/* A page's entry is 0 for a hole, or else its slot plus one. This flag marks a slot of zeros. */
#define READS_AS_ZERO UINT32_C(0x80000000)

struct store {
	uint64_t size;
	_Atomic uint32_t *entries; /* changed only under the page's range lock */
	struct range_locks locks;
	struct slots slots;
	struct mover mover;
	struct counters counters;
	uint8_t *bounce; /* for the one thread that moves pages */
};

enum {
	BOUNCE_PAGES = 128
};

static inline uint32_t entry_of(const struct store *store, uint64_t page)
{
	return atomic_load_explicit(&store->entries[page], memory_order_relaxed);
}

static inline void set_entry(struct store *store, uint64_t page, uint32_t entry)
{
	atomic_store_explicit(&store->entries[page], entry, memory_order_relaxed);
}

static inline uint32_t slot_in(uint32_t entry)
{
	return (entry & ~READS_AS_ZERO) - 1;
}

static inline bool has_data(uint32_t entry)
{
	return entry && !(entry & READS_AS_ZERO);
}

/* Opens a disk whose size is a multiple of DISK_PAGE. Call store_close() even after a failure. */
enum rmt_status store_open(struct store *store, struct backend *backend, unsigned queues,
			   uint64_t size, bool keeps_slabs, struct rmt_error *err);
void store_close(struct store *store);

/* The next three return 0, ENOSPC or EIO, and only after the device has done its part. */
int store_read(struct store *store, void *bytes, uint64_t size, uint64_t offset);
/* Writes to the disk. Pages of zeros become holes. */
int store_write(struct store *store, const void *bytes, uint64_t size, uint64_t offset);
/* Zeroes a range. Without `may_trim` its pages keep their device memory, or are given some. */
int store_zero(struct store *store, uint64_t size, uint64_t offset, bool may_trim);

enum extent_kind {
	EXTENT_DATA,
	EXTENT_RESERVED, /* zeros that have memory */
	EXTENT_HOLE,
};

/* Returns where the extent at `offset` ends, or about `limit` if it goes on. */
uint64_t store_extent(const struct store *store, uint64_t offset, uint64_t limit,
		      enum extent_kind *kind);

/* Moves pages out of thinly used slabs, so that those can be given back. */
void store_compact(struct store *store);
/* Appends a transfer to the list, or extends the last one if the new one continues it. */
void add_transfer(struct transfer *list, size_t *count, struct transfer transfer);

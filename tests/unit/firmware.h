// SPDX-License-Identifier: MIT
/* Driver 580's telemetry page, at the offsets of its header and not those of our tables. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "lib/rm/driver.h"
#include "lib/telemetry/page.h"

enum {
	PAGE_BYTES = 2600,
	HEAP = 16,
	CLOCKS = 72,
	TEMPERATURE = 2296,
	AVERAGE_POWER = 2416,
	INSTANT_POWER = 2440,
};

#define BEING_WRITTEN UINT64_MAX
#define KERNEL_COUNT UINT64_C(0xff00000000000000)

struct firmware {
	_Alignas(8) uint8_t bytes[PAGE_BYTES];
};

static inline void set_stamp(struct firmware *firmware, size_t section, uint64_t stamp)
{
	atomic_store((_Atomic uint64_t *)(firmware->bytes + section), stamp);
}

static inline void set_word(struct firmware *firmware, size_t section, size_t index, uint32_t word)
{
	atomic_store((_Atomic uint32_t *)(firmware->bytes + section + 8) + index, word);
}

static inline void set_heap(struct firmware *firmware, uint64_t total, uint64_t free_part)
{
	atomic_store((_Atomic uint64_t *)(firmware->bytes + HEAP + 8), total);
	atomic_store((_Atomic uint64_t *)(firmware->bytes + HEAP + 16), free_part);
}

static inline void attach(struct page *page, const struct firmware *firmware, int64_t now)
{
	const struct abi *abi = abi_for_version(&rm_tables, "580.142");
	struct page_map map;
	memset(page, 0, sizeof(*page));
	assert_true(page_map_assume(abi, &map));
	page_layout_find(&map, ALL_FIELDS, &page->layout);
	assert_int_equal(page->layout.size, PAGE_BYTES);
	page_attach(page, firmware->bytes, now);
}

// SPDX-License-Identifier: MIT
/*
 * Where a page keeps the sections of a known layout. The page has no version field, and a wrong
 * layout gives plausible nonsense, so a layout that NVIDIA's headers do not vouch for is proved
 * section by section. Nothing here calls the driver.
 */
#pragma once

#include "lib/base/abi.h"
#include "lib/telemetry/reading.h"

#define PAGE_STAMP "lastModifiedTimestamp"
/* The firmware's usual longest interval, so no older than what a running sampler shows. */
#define PAGE_RECENT (500 * MILLISECOND)

enum {
	PAGE_MAX_SIZE = 16384,
	PAGE_MAX_PLACES = 32,
};

/* One section, which starts with its stamp. */
struct page_place {
	const char *name;
	uint16_t home, size; /* in the layout */
	uint16_t offset; /* on this page */
	bool is_found;
};

struct page_map {
	const struct abi *abi; /* the table that has the layout */
	size_t size; /* of this page */
	size_t count;
	struct page_place places[PAGE_MAX_PLACES];
};

/* Takes the table's layout unproved. Returns false if that driver's page holds no telemetry. */
bool page_map_assume(const struct abi *abi, struct page_map *map);
/*
 * Takes the known layout of this size, whichever driver has it, or else that of `driver`. Returns
 * whether a header of the driver's branch vouches for it; if not, it needs page_map_prove().
 */
bool page_map_choose(const struct abi *driver, bool has_own_table, size_t size,
		     struct page_map *map);
/* Gets the known layout from which this one was inferred. Returns false if it was not inferred. */
bool page_map_take_basis(const struct page_map *map, struct page_map *basis);
/* Returns the section that holds this offset of the layout, or NULL. */
const struct page_place *page_map_at(const struct page_map *map, size_t home);
/* Returns the first section of this name, or NULL. */
const struct page_place *page_map_named(const struct page_map *map, const char *name);
size_t page_map_count_found(const struct page_map *map);

/* A copy of the page, and what the driver's controls say of the same figures. */
struct page_evidence {
	const uint64_t *words;
	uint64_t stamp; /* from page_find_stamp() */
	/* The firmware has written all it will, so the GPU lacks a blank section. */
	bool is_round_over;
	bool has_pcie_word, has_temperature;
	uint32_t pcie_word; /* NV2080_CTRL_BUS_INFO_INDEX_PCIE_GEN_INFO */
	int temperature_c;
};

/* Returns whether this word can be a stamp on a page that has the stamp `known`. */
bool page_is_stamp(uint64_t word, uint64_t known);
/*
 * Returns a stamp of the firmware's latest round of writes, or 0 if no round shows. Stamps are the
 * words that have changed to nearly the same value, or that lie just before `gpu_time` unless that
 * is 0.
 */
uint64_t page_find_stamp(const struct page_map *map, const uint64_t *before, const uint64_t *after,
			 uint64_t gpu_time);
/* Checks quickly whether the page has exactly the known layout. If not, the map is spoilt. */
bool page_map_confirm(struct page_map *map, const struct page_evidence *evidence);
/* Finds each section that the evidence proves, wherever it lies. */
void page_map_prove(struct page_map *map, const struct page_evidence *evidence);

// SPDX-License-Identifier: MIT
/* The page into which the firmware and the kernel write a GPU's telemetry. */
#pragma once

#include "lib/telemetry/page_map.h"

/* The firmware's interval is at most a second, and is seen to pass only by looking often. */
#define PAGE_LOOK_PERIOD (250 * MILLISECOND)
#define PAGE_EAGER_LOOK (2 * MILLISECOND)
#define PAGE_FIRST_WAIT (1200 * MILLISECOND)
#define PAGE_STALE_AFTER (1500 * MILLISECOND)
/* One round of the firmware writes its sections within this time. */
#define PAGE_ROUND_TIME (50 * MILLISECOND)

#define PAGE_NO_VALUE INT64_MIN

enum {
	PAGE_MAX_SECTIONS = PAGE_MAX_PLACES,
	PAGE_MAX_SLOTS = 64, /* one for each field that is FROM_PAGE, and two or three for a few */
	PAGE_MAX_OTHERS = 3,
};

/* How a slot's member becomes a value. `other` is the sum of the slot's other members. */
enum page_decoding {
	DECODE_NUMBER, /* or `other`, if that is larger */
	DECODE_UNLESS_ZERO,
	DECODE_IF_OTHER,
	DECODE_TEMPERATURE,
	DECODE_TEMPERATURE_UNLESS_ZERO,
	DECODE_ONLY_BIT,
	DECODE_SLOWDOWN_TIME, /* if the other has the bit `shift` */
	DECODE_TOTAL_LESS_OTHER,
	DECODE_OTHER_IF_TOTAL,
};

/* Where the page keeps one field. */
struct page_slot {
	uint16_t field, offset, others[PAGE_MAX_OTHERS];
	uint8_t size, other_count, shift, decoding;
};

/* A part of the page that is written as a whole, under one time stamp. */
struct page_section {
	uint16_t stamp_offset;
	uint16_t first_slot, slot_count;
	uint8_t group; /* its bit in the poll mask */
	bool by_kernel; /* written on each change and not polled, so never out of date */
	uint64_t stamp;
	int64_t written_after; /* the last look that saw the stamp before; 0 until it changes */
};

/* Where a driver keeps the wanted fields. Of two slots for one field, the later is preferred. */
struct page_layout {
	size_t size, section_count, slot_count;
	uint64_t poll_mask;
	field_set fields;
	/* The clock reasons' own stamp, if another dates them; else 0. */
	uint16_t reasons_stamp_offset;
	struct page_section sections[PAGE_MAX_SECTIONS];
	struct page_slot slots[PAGE_MAX_SLOTS];
};

struct page {
	struct page_layout layout;
	const uint8_t *bytes; /* NULL while the GPU has no page that we can trust */
	/* On a proved layout, a section that was blank must get a stamp close to this one. */
	const uint8_t *guiding_stamp;
	uint8_t gaps[RMT_MAX_FIELDS]; /* for the fields that have no value */
	int64_t values[PAGE_MAX_SLOTS]; /* of each slot, under its section's stamp */
	uint64_t polled_groups; /* the poll groups that another program has just had written */
	uint32_t gpu_id; /* for recordings */
	bool has_news; /* the page has changed since a recorder last saw it */
	int64_t looked, first_change, last_change, wait_until;
};

/* Returns the fields that the page of some driver holds. */
field_set page_fields(void);
/* Finds where the page keeps the wanted fields, in the sections that the map has found. */
void page_layout_find(const struct page_map *map, field_set wanted, struct page_layout *layout);
/* Returns a slot's value, or PAGE_NO_VALUE if the GPU gives none. */
int64_t page_decode(const uint8_t *bytes, const struct page_slot *slot);
/* Copies whole words of memory that the firmware may be writing. */
void page_copy(uint64_t *to, const uint8_t *from, size_t size);
/* Passes a copy of the page to `rmtool record`, if that is running. */
void page_show_to_recorder(const struct page *page, const uint64_t *copy, size_t size);
/* Returns the fields that come from a section which the firmware does not stamp as valid. */
field_set page_unstamped_fields(const struct page *page);

/* Notes the stamps of a page whose layout is set. Nothing that it holds now will count as fresh. */
void page_attach(struct page *page, const void *bytes, int64_t now);
/*
 * Takes sections for fresh whose stamps lie just before this reading of the GPU's timer. That
 * spares the wait if something else is polling. Stamps on another clock never match.
 */
void page_date(struct page *page, uint64_t gpu_time, int64_t now);
/* Makes fields that are not fresh pending, until the firmware has had time to write them. */
void page_expect(struct page *page, int64_t now);
/*
 * Reads the page, with no system call. It sets every gap and origin, but leaves the value and time
 * of a field with a gap as they were.
 */
void page_read(struct page *page, int64_t now, struct rmt_reading *reading);
/* Reads the page, after waiting until the firmware has had time to write the wanted fields. */
void page_await(struct page *page, field_set wanted, struct rmt_reading *reading);

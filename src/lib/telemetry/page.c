// SPDX-License-Identifier: MIT
#include "lib/telemetry/page.h"

#include <stdatomic.h>
#include <string.h>

#include "lib/base/tap.h"
#include "lib/base/util.h"

enum {
	MAX_ATTEMPTS = 10, /* as many as the driver's own reader makes */
	TEMPERATURE_FRACTION_BITS = 8,
};

/* Stands for a value that its field cannot hold. */
#define BAD_VALUE (INT64_MIN + 1)

static uint64_t load(const uint8_t *at, unsigned size)
{
	if (size == sizeof(uint32_t))
		return atomic_load_explicit((const _Atomic uint32_t *)at, memory_order_acquire);
	if (size == sizeof(uint64_t))
		return atomic_load_explicit((const _Atomic uint64_t *)at, memory_order_acquire);
	return atomic_load_explicit((const _Atomic uint8_t *)at, memory_order_acquire);
}

static int64_t whole_degrees(uint64_t raw)
{
	int64_t half = 1 << (TEMPERATURE_FRACTION_BITS - 1);
	return ((int32_t)raw + half) >> TEMPERATURE_FRACTION_BITS;
}

static int64_t decode_slowdown_time(const uint8_t *bytes, const struct page_slot *slot)
{
	if (!(load(bytes + slot->others[0], sizeof(uint32_t)) & BIT(slot->shift)))
		return PAGE_NO_VALUE;
	return (int64_t)(load(bytes + slot->offset, slot->size) / MICROSECOND);
}

static int64_t decode(const uint8_t *bytes, const struct page_slot *slot)
{
	if (slot->decoding == DECODE_SLOWDOWN_TIME)
		return decode_slowdown_time(bytes, slot);
	uint64_t raw = load(bytes + slot->offset, slot->size);
	uint64_t other = 0;
	for (unsigned i = 0; i < slot->other_count; i++)
		other += load(bytes + slot->others[i], slot->size);
	if (slot->decoding == DECODE_NUMBER)
		return (int64_t)MAX(raw, other);
	switch (slot->decoding) {
	case DECODE_UNLESS_ZERO:
		return raw ? (int64_t)raw : PAGE_NO_VALUE;
	case DECODE_IF_OTHER:
		return other ? (int64_t)raw : PAGE_NO_VALUE;
	case DECODE_TEMPERATURE:
		return whole_degrees(raw);
	case DECODE_TEMPERATURE_UNLESS_ZERO:
		return raw ? whole_degrees(raw) : PAGE_NO_VALUE;
	case DECODE_ONLY_BIT:
		return raw & (raw - 1) ? BAD_VALUE : raw ? __builtin_ctzll(raw) : PAGE_NO_VALUE;
	case DECODE_TOTAL_LESS_OTHER:
		return raw && other <= raw ? (int64_t)((raw - other) << slot->shift)
					   : PAGE_NO_VALUE;
	default:
		return raw && other <= raw ? (int64_t)(other << slot->shift) : PAGE_NO_VALUE;
	}
}

int64_t page_decode(const uint8_t *bytes, const struct page_slot *slot)
{
	int64_t value = decode(bytes, slot);
	return value == PAGE_NO_VALUE || field_can_hold(slot->field, value) ? value : BAD_VALUE;
}

/* The firmware marks a write with all ones, and the kernel with an odd count. */
static bool is_being_written(const struct page_section *section, uint64_t stamp)
{
	return stamp == UINT64_MAX || (section->by_kernel && stamp % 2);
}

/* False if every attempt met a writer. */
static bool copy_section(const struct page *page, const struct page_section *section,
			 uint64_t *stamp, int64_t *values)
{
	const struct page_slot *slots = &page->layout.slots[section->first_slot];
	const uint8_t *guard = page->bytes + section->stamp_offset;
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		*stamp = load(guard, sizeof(*stamp));
		if (is_being_written(section, *stamp))
			continue;
		for (unsigned i = 0; i < section->slot_count; i++)
			values[i] = page_decode(page->bytes, &slots[i]);
		if (load(guard, sizeof(*stamp)) == *stamp)
			return true;
	}
	return false;
}

/* Nothing public names the stamps' clock, so age is counted from when we saw one change. */
static void note_stamp(struct page *page, struct page_section *section, uint64_t stamp, int64_t now)
{
	if (section->by_kernel) {
		section->written_after = stamp ? now : 0;
	} else if (stamp != section->stamp) {
		section->written_after = stamp ? page->looked : 0;
		page->last_change = now;
		if (!page->first_change)
			page->first_change = now;
	}
	section->stamp = stamp;
}

static enum rmt_gap gap_of_section(const struct page *page, const struct page_section *section,
				   int64_t now)
{
	bool waiting = now < page->wait_until;
	if (section->written_after && now - section->written_after <= PAGE_STALE_AFTER)
		return RMT_GAP_NONE;
	if (section->stamp)
		return waiting ? GAP_PENDING : RMT_GAP_STALE;
	bool round_is_over = (page->polled_groups & section->group) ||
			     (page->first_change && now - page->first_change > PAGE_ROUND_TIME);
	return waiting && !round_is_over && !section->by_kernel ? GAP_PENDING
								: RMT_GAP_NOT_SUPPORTED;
}

static __attribute__((noinline)) void take_news(struct page *page, struct page_section *section,
						int64_t now)
{
	int64_t copied[PAGE_MAX_SLOTS];
	uint64_t stamp = 0;
	/* While a write is under way, the values before it stand, at their own age. */
	if (!copy_section(page, section, &stamp, copied))
		return;
	if (page->guiding_stamp && !section->stamp && !section->by_kernel &&
	    !page_is_stamp(stamp, load(page->guiding_stamp, sizeof(stamp))))
		return;
	note_stamp(page, section, stamp, now);
	page->has_news = true;
	memcpy(&page->values[section->first_slot], copied, section->slot_count * sizeof(*copied));
}

static void read_section(struct page *page, struct page_section *section, int64_t now,
			 struct rmt_reading *restrict reading)
{
	uint64_t stamp = load(page->bytes + section->stamp_offset, sizeof(stamp));
	if (stamp == section->stamp)
		note_stamp(page, section, stamp, now);
	else
		take_news(page, section, now);
	enum rmt_gap gap = gap_of_section(page, section, now);
	if (gap == RMT_GAP_NOT_SUPPORTED)
		return;
	int64_t measured = section->written_after;
	size_t end = section->first_slot + section->slot_count;
	bool has_value = false;
	for (size_t i = section->first_slot; i < end; i++) {
		enum rmt_field field = page->layout.slots[i].field;
		int64_t value = page->values[i];
		if (!gap && value > BAD_VALUE) {
			reading->gap[field] = RMT_GAP_NONE;
			reading->origin[field] = RMT_FROM_PAGE;
			reading->value[field] = value;
			reading->measured_ns[field] = measured;
			has_value = true;
		} else if (gap || value == BAD_VALUE) {
			reading->gap[field] = gap ? gap : RMT_GAP_READ_ERROR;
			reading->origin[field] = RMT_FROM_NOWHERE;
		}
	}
	if (has_value && measured > reading->time_ns)
		reading->time_ns = measured;
}

field_set page_unstamped_fields(const struct page *page)
{
	size_t offset = page->layout.reasons_stamp_offset;
	bool lacks_stamp = page->bytes && offset && !load(page->bytes + offset, sizeof(uint64_t));
	return fields_if(lacks_stamp, FIELD(CLOCKS_EVENT_REASONS));
}

void page_copy(uint64_t *to, const uint8_t *from, size_t size)
{
	for (size_t i = 0; i * sizeof(*to) < size; i++)
		to[i] = load(from + i * sizeof(*to), sizeof(*to));
}

void page_show_to_recorder(const struct page *page, const uint64_t *copy, size_t size)
{
	tap_answer(&(struct tap_event){ TAP_PAGE, NULL, 1, { { copy, size, page->gpu_id } } }, 0);
}

static bool is_whole(const struct page *page, const uint8_t *copy)
{
	for (size_t i = 0; i < page->layout.section_count; i++) {
		const struct page_section *section = &page->layout.sections[i];
		uint64_t stamp = load(copy + section->stamp_offset, sizeof(stamp));
		if (is_being_written(section, stamp) ||
		    stamp != load(page->bytes + section->stamp_offset, sizeof(stamp)))
			return false;
	}
	return true;
}

static __attribute__((noinline)) void record_whole_page(const struct page *page)
{
	uint64_t copy[PAGE_MAX_SIZE / sizeof(uint64_t)];
	size_t size = MIN(page->layout.size, sizeof(copy));
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		page_copy(copy, page->bytes, size);
		if (is_whole(page, (const uint8_t *)copy))
			break;
		clock_sleep_until(clock_now() + 100 * MICROSECOND);
	}
	page_show_to_recorder(page, copy, size);
}

static void record_news(struct page *page)
{
	if (page->has_news && tap_is_on())
		record_whole_page(page);
	page->has_news = false;
}

void page_read(struct page *page, int64_t now, struct rmt_reading *reading)
{
	reading->time_ns = 0;
	reading->read_errors = 0;
	reading->state = RMT_STATE_OK;
	memcpy(reading->gap, page->gaps, sizeof(reading->gap));
	memset(reading->origin, RMT_FROM_NOWHERE, sizeof(reading->origin));
	for (size_t i = 0; page->bytes && i < page->layout.section_count; i++)
		read_section(page, &page->layout.sections[i], now, reading);
	page->looked = now;
	record_news(page);
}

void page_attach(struct page *page, const void *bytes, int64_t now)
{
	page->bytes = bytes;
	page->has_news = true;
	page->looked = now;
	memset(page->gaps, RMT_GAP_NO_SOURCE, sizeof(page->gaps));
	FOR_EACH_FIELD(field, page->layout.fields)
		page->gaps[field] = RMT_GAP_NOT_SUPPORTED;
	for (size_t i = 0; i < page->layout.section_count; i++) {
		struct page_section *section = &page->layout.sections[i];
		if (!section->by_kernel)
			section->stamp =
				load(page->bytes + section->stamp_offset, sizeof(uint64_t));
	}
}

void page_date(struct page *page, uint64_t gpu_time, int64_t now)
{
	for (size_t i = 0; i < page->layout.section_count; i++) {
		struct page_section *section = &page->layout.sections[i];
		int64_t values[PAGE_MAX_SLOTS];
		uint64_t stamp = 0;
		if (section->by_kernel || !copy_section(page, section, &stamp, values) || !stamp ||
		    stamp > gpu_time || gpu_time - stamp > PAGE_RECENT)
			continue;
		memcpy(&page->values[section->first_slot], values,
		       section->slot_count * sizeof(*values));
		section->stamp = stamp;
		section->written_after = now - (int64_t)(gpu_time - stamp);
		page->polled_groups |= section->group;
		page->has_news = true;
	}
	record_news(page);
}

void page_expect(struct page *page, int64_t now)
{
	page->wait_until = now + PAGE_FIRST_WAIT;
}

void page_await(struct page *page, field_set wanted, struct rmt_reading *reading)
{
	page_expect(page, clock_now());
	for (;;) {
		page_read(page, clock_now(), reading);
		if (!any_field(reading_fields_with(reading, GAP_PENDING) & wanted))
			break;
		clock_sleep_until(clock_now() + PAGE_EAGER_LOOK);
	}
	page->wait_until = 0;
}

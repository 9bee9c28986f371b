// SPDX-License-Identifier: MIT
/* Whether the telemetry page is what we take it for. */
#include <inttypes.h>
#include <stdatomic.h>

#include "features/selftest/check.h"

#define LONGEST_WATCH (3500 * MILLISECOND)
#define LOOK_PERIOD (500 * MICROSECOND)
/* Between the firmware's stamp and our reading of the timer, on a busy host. */
#define LONGEST_LAG (400 * MILLISECOND)

enum {
	ROUNDS = 3
};

static enum rmt_status skip_without_page(const struct probe *probe, const struct rm_source *source)
{
	bool is_absent = source->page_error.status == RMT_ERR_NOT_FOUND ||
			 source->page_error.status == RMT_ERR_NOT_SUPPORTED;
	return conclude(probe, is_absent ? CHECK_SKIP : CHECK_FAIL, "%s",
			source->page_error.message);
}

static enum rmt_status judge_size(const struct probe *probe, struct rm_source *source)
{
	const struct page_map *map = &source->map;
	struct page_map known;
	if (!source->page_mapping.address)
		return skip_without_page(probe, source);
	page_map_assume(map->abi, &known);
	note(probe, "longest_mapping=%zu expected=%zu layout=%s", map->size, known.size,
	     map->abi->tag);
	if (map->size == known.size)
		return conclude(probe, CHECK_PASS, "it maps at %zu bytes and refuses %zu, as on %s",
				map->size, map->size + 1, map->abi->tag);
	return conclude(probe, CHECK_FAIL,
			"it maps up to %zu bytes, and no known layout has that size; only the "
			"sections that checks confirm are used",
			map->size);
}

const struct check page_size_check = { "page_size", .with_source = judge_size,
				       .duration = PAGE_FIRST_WAIT };

/* Also where the layout is known: that tries the proof which unknown drivers depend on. */
static enum rmt_status prove_layout(const struct probe *probe, struct rm_source *source)
{
	if (!source->page_mapping.address)
		return skip_without_page(probe, source);
	page_prove_anew(source);
	const struct page_map map = source->map;
	size_t moved = 0;
	for (const struct page_place *place = map.places; place < map.places + map.count; place++) {
		moved += place->is_found && place->offset != place->home;
		if (place->is_found)
			note(probe, "%s.%u=%u", place->name, place->home, place->offset);
		else
			note(probe, "%s.%u=unproved", place->name, place->home);
	}
	size_t found = page_map_count_found(&map);
	if (found == map.count && !moved)
		return conclude(probe, CHECK_PASS, "all %zu sections lie where %s has them", found,
				map.abi->tag);
	return conclude(probe, CHECK_FAIL,
			"checks confirm %zu of the %zu sections of %s, and %zu of those have moved",
			found, map.count, map.abi->tag, moved);
}

const struct check page_layout_check = { "page_layout", .with_source = prove_layout,
					 .duration = 3 * PAGE_FIRST_WAIT };

/* Every GPU fills the clocks' section, and it is the first that the firmware writes for us. */
static uint64_t clock_stamp(const struct page *page)
{
	const struct page_section *section = page->layout.sections;
	while (section->by_kernel)
		section++;
	return atomic_load((const _Atomic uint64_t *)(page->bytes + section->stamp_offset));
}

/* Returns the new stamp, or 0 at the deadline. */
static uint64_t await_round(const struct page *page, uint64_t before, int64_t until)
{
	for (; clock_now() < until; clock_sleep_until(clock_now() + LOOK_PERIOD)) {
		uint64_t stamp = clock_stamp(page);
		if (stamp != before && stamp && stamp != UINT64_MAX)
			return stamp;
	}
	return 0;
}

static void note_sections(const struct probe *probe, const struct rm_source *source)
{
	const struct page_map *map = &source->map;
	size_t element = 0;
	for (size_t i = 0; i < map->count; i++) {
		const struct page_place *place = &map->places[i];
		uint64_t stamp = 0;
		element = i && place->name == place[-1].name ? element + 1 : 0;
		page_copy(&stamp, source->page.bytes + place->offset, sizeof(stamp));
		if (place->is_found)
			note(probe, "stamp.%s.%zu=%" PRIu64, place->name, element, stamp);
	}
}

static enum rmt_status watch_updates(const struct probe *probe, struct rm_source *source)
{
	if (!source->page.bytes || !source->page.layout.poll_mask)
		return skip_without_page(probe, source);
	int64_t began = clock_now();
	int64_t seen[ROUNDS];
	uint64_t stamp = clock_stamp(&source->page);
	size_t rounds = 0;
	note(probe, "already_polled=%d", source->page.polled_groups != 0);
	while (rounds < ROUNDS &&
	       (stamp = await_round(&source->page, stamp, began + LONGEST_WATCH))) {
		seen[rounds] = clock_now() - began;
		note(probe, "round.%zu.at_us=%" PRId64 " round.%zu.stamp=%" PRIu64, rounds,
		     seen[rounds] / MICROSECOND, rounds, stamp);
		rounds++;
	}
	note_sections(probe, source);
	if (rounds < ROUNDS)
		return conclude(probe, CHECK_FAIL, "the firmware wrote it %zu times in %.1f s",
				rounds, (double)LONGEST_WATCH / SECOND);
	return conclude(probe, CHECK_PASS, "first written after %.0f ms, and then every %.0f ms",
			(double)seen[0] / MILLISECOND,
			(double)(seen[ROUNDS - 1] - seen[0]) / (ROUNDS - 1) / MILLISECOND);
}

const struct check page_updates_check = { "page_updates", .with_source = watch_updates,
					  .duration = LONGEST_WATCH };

static enum rmt_status compare_clocks(const struct probe *probe, struct rm_source *source)
{
	if (!source->page.bytes || !source->page.layout.poll_mask)
		return skip_without_page(probe, source);
	uint64_t stamp = await_round(&source->page, clock_stamp(&source->page),
				     clock_now() + PAGE_FIRST_WAIT);
	if (!stamp)
		return conclude(probe, CHECK_SKIP, "the firmware does not write the page");
	uint64_t timer = 0;
	if (timer_read(&source->device, &timer, probe->err))
		return probe->err->status;
	note(probe, "stamp=%" PRIu64 " timer=%" PRIu64 " wall_clock=%" PRId64, stamp, timer,
	     clock_wall());
	if (stamp <= timer && timer - stamp <= LONGEST_LAG)
		return conclude(probe, CHECK_PASS,
				"a new stamp lies %.2f ms before the GPU's timer",
				(double)(timer - stamp) / MILLISECOND);
	return conclude(probe, CHECK_FAIL,
			"the stamps are not on the GPU's timer, so every single reading waits for "
			"the firmware's next round");
}

const struct check page_clock_check = { "page_clock", .with_source = compare_clocks,
					.duration = PAGE_FIRST_WAIT };

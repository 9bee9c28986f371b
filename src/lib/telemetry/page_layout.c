// SPDX-License-Identifier: MIT
/* Looks up, once, where a driver's page keeps each field, so that reading it needs no names. */
#include <assert.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/telemetry/page.h"

enum {
	KIB_SHIFT = 10,
	FIRST_WITH_UNSTAMPED_EVENTS = 615,
};

/* Its views serve only to compute offsets: their bytes are never read. */
struct finder {
	const struct page_map *map;
	struct page_layout *layout;
	field_set wanted;
	struct abi_view page;
	struct abi_view section; /* has no type if this page lacks the section */
	uint16_t stamp_offset; /* of the stamp that guards it */
	const char *group; /* the poll mask's constant, or NULL for the kernel's sections */
	bool section_added;
};

static struct abi_view element(struct abi_view view, const char *array, const char *index_name)
{
	uint64_t index = 0;
	size_t offset = 0;
	const struct abi_member *member = abi_member(view, array, &offset);
	if (!member || (index_name && !abi_find_const(view.abi, index_name, &index)) ||
	    index >= member->count)
		return abi_view(view.abi, NULL, view.bytes);
	return abi_at(view, array, index);
}

static void enter(struct finder *finder, const char *section, const char *index_name,
		  const char *group)
{
	struct abi_view view = element(finder->page, section, index_name);
	const struct page_place *place =
		view.type ? page_map_at(finder->map, view.bytes - finder->page.bytes) : NULL;
	finder->stamp_offset = place ? place->offset : 0;
	finder->section = abi_view(view.abi, place && place->is_found ? view.type : NULL,
				   finder->page.bytes + finder->stamp_offset);
	finder->group = group;
	finder->section_added = false;
}

static const struct abi_member *locate(const struct finder *finder, struct abi_view view,
				       const char *path, uint16_t *offset)
{
	size_t within = 0;
	const struct abi_member *member = abi_member(view, path, &within);
	*offset = (size_t)(view.bytes - finder->page.bytes) + within;
	return member;
}

static struct page_section *add_section(struct finder *finder)
{
	struct page_layout *layout = finder->layout;
	if (!finder->section_added) {
		assert(layout->section_count < PAGE_MAX_SECTIONS);
		struct page_section *section = &layout->sections[layout->section_count++];
		section->first_slot = layout->slot_count;
		section->by_kernel = !finder->group;
		section->stamp_offset = finder->stamp_offset;
		if (finder->group)
			section->group = abi_const(finder->page.abi, finder->group);
		layout->poll_mask |= section->group;
		finder->section_added = true;
	}
	return &layout->sections[layout->section_count - 1];
}

/* Returns NULL if the field is not wanted, or if this driver lacks the member. */
static struct page_slot *add_at(struct finder *finder, enum rmt_field field, struct abi_view view,
				const char *path, enum page_decoding decoding)
{
	struct page_layout *layout = finder->layout;
	struct page_slot slot = { .field = field, .decoding = decoding };
	const struct abi_member *member = locate(finder, view, path, &slot.offset);
	if (!member || !has_field(finder->wanted, field))
		return NULL;
	assert(layout->slot_count < PAGE_MAX_SLOTS);
	slot.size = member->element_size;
	add_section(finder)->slot_count++;
	layout->fields |= field_bit(field);
	layout->slots[layout->slot_count] = slot;
	return &layout->slots[layout->slot_count++];
}

static struct page_slot *add(struct finder *finder, enum rmt_field field, const char *path,
			     enum page_decoding decoding)
{
	return add_at(finder, field, finder->section, path, decoding);
}

static void add_other(const struct finder *finder, struct page_slot *slot, struct abi_view view,
		      const char *path)
{
	uint16_t offset = 0;
	if (slot && locate(finder, view, path, &offset))
		slot->others[slot->other_count++] = offset;
}

static void find_space(struct finder *finder, const char *total, const char *free_part,
		       enum rmt_field used_field, enum rmt_field free_field, uint8_t shift)
{
	struct page_slot *slots[] = { add(finder, used_field, total, DECODE_TOTAL_LESS_OTHER),
				      add(finder, free_field, total, DECODE_OTHER_IF_TOTAL) };
	for (size_t i = 0; i < COUNT(slots); i++) {
		add_other(finder, slots[i], finder->section, free_part);
		if (slots[i])
			slots[i]->shift = shift;
	}
}

/* Driver 550 guards the heap and BAR1 sections in another way, so a control serves there. */
static void find_memory(struct finder *finder)
{
	enter(finder, "pmaMemoryInfo", NULL, NULL);
	find_space(finder, "totalPmaMemory", "freePmaMemory", RMT_MEM_USED_BYTES,
		   RMT_MEM_FREE_BYTES, 0);
	enter(finder, "bar1MemoryInfo", NULL, NULL);
	find_space(finder, "bar1Size", "bar1AvailSize", RMT_BAR1_USED_BYTES, RMT_BAR1_FREE_BYTES,
		   KIB_SHIFT);
}

static void find_clocks(struct finder *finder)
{
	static const struct {
		enum rmt_field field;
		const char *domain;
	} clocks[] = {
		{ RMT_GRAPHICS_CLOCK_MHZ, "RUSD_CLK_PUBLIC_DOMAIN_GRAPHICS" },
		/* Real pages hold 0 for the SMs, which run on the graphics clock. */
		{ RMT_SM_CLOCK_MHZ, "RUSD_CLK_PUBLIC_DOMAIN_GRAPHICS" },
		{ RMT_SM_CLOCK_MHZ, "RUSD_CLK_PUBLIC_DOMAIN_SM" },
		{ RMT_MEM_CLOCK_MHZ, "RUSD_CLK_PUBLIC_DOMAIN_MEMORY" },
		{ RMT_VIDEO_CLOCK_MHZ, "RUSD_CLK_PUBLIC_DOMAIN_VIDEO" },
	};
	enter(finder, "clkPublicDomainInfos", NULL, "NV00DE_RUSD_POLL_CLOCK");
	/* Every GPU has clocks, so their stamp shows when the firmware has made a round. */
	if (finder->section.type)
		add_section(finder);
	for (size_t i = 0; i < COUNT(clocks); i++)
		add_at(finder, clocks[i].field, element(finder->section, "info", clocks[i].domain),
		       "targetClkMHz", DECODE_UNLESS_ZERO);
}

/*
 * From 575, the time that each of NVML's performance policies has kept the GPU below its boost
 * clock. The headers do not give the order, so selftest holds these against NVML.
 */
static void add_slowdown_times(struct finder *finder)
{
	static const enum rmt_field policies[] = { RMT_SW_POWER_CAP_TIME_US,
						   RMT_SW_THERMAL_SLOWDOWN_TIME_US,
						   RMT_SYNC_BOOST_TIME_US };
	for (size_t i = 0; abi_has(finder->section, "violation") && i < COUNT(policies); i++) {
		struct page_slot *slot =
			add_at(finder, policies[i], abi_at(finder->section, "violation", i),
			       "timeNs", DECODE_SLOWDOWN_TIME);
		if (!slot)
			continue;
		slot->offset +=
			slot->size * abi_const(finder->page.abi, "RUSD_PERF_POINT_TURBO_BOOST");
		slot->shift = i;
		add_other(finder, slot, finder->section, "supportedViolationTimeMask");
	}
}

/*
 * Driver 615 was seen to fill this section and leave its stamp 0. The stamp of the load, which the
 * same poll writes, then dates it. The masks of its times show that it is filled at all.
 */
static void find_unstamped_clock_events(struct finder *finder, const char *group)
{
	enter(finder, "perfDevUtil", NULL, group);
	uint16_t stand_in = finder->stamp_offset;
	if (finder->page.abi->branch < FIRST_WITH_UNSTAMPED_EVENTS || !finder->section.type)
		return;
	enter(finder, "clkThrottleInfo", NULL, group);
	if (finder->section.type)
		finder->layout->reasons_stamp_offset = finder->stamp_offset;
	finder->stamp_offset = stand_in;
	struct page_slot *slot =
		add(finder, RMT_CLOCKS_EVENT_REASONS, "reasonMask", DECODE_IF_OTHER);
	add_other(finder, slot, finder->section, "supportedViolationTimeMask");
	add_other(finder, slot, finder->section, "globalViolation.perfPointMask");
	add_slowdown_times(finder);
}

static void find_performance(struct finder *finder)
{
	static const char *const engines[] = {
		"RUSD_ENG_UTILIZATION_VID_ENG_NVENC",
		"RUSD_ENG_UTILIZATION_VID_ENG_NVDEC",
		"RUSD_ENG_UTILIZATION_VID_ENG_NVJPG",
		"RUSD_ENG_UTILIZATION_VID_ENG_NVOFA",
	};
	const char *group = "NV00DE_RUSD_POLL_PERF";
	bool renamed = abi_has(finder->page, "clkThrottleInfo");
	find_unstamped_clock_events(finder, group);
	enter(finder, renamed ? "clkThrottleInfo" : "clkThrottleReason", NULL, group);
	add(finder, RMT_CLOCKS_EVENT_REASONS, "reasonMask", DECODE_NUMBER);
	add_slowdown_times(finder);
	enter(finder, "perfCurrentPstate", NULL, group);
	add(finder, RMT_PSTATE, "currentPstate", DECODE_ONLY_BIT);
	enter(finder, "perfDevUtil", NULL, group);
	add(finder, RMT_GPU_UTILIZATION_PERCENT, "info.gpuPercentBusy", DECODE_NUMBER);
	add(finder, RMT_MEM_UTILIZATION_PERCENT, "info.memoryPercentBusy", DECODE_NUMBER);
	for (size_t i = 0; i < COUNT(engines); i++) {
		struct abi_view engine = element(finder->section, "info.engUtil", engines[i]);
		add_other(finder,
			  add_at(finder, RMT_NVENC_UTILIZATION_PERCENT + i, engine,
				 "clkPercentBusy", DECODE_IF_OTHER),
			  engine, "samplingPeriodUs");
	}
}

static void find_power(struct finder *finder)
{
	const char *group = "NV00DE_RUSD_POLL_POWER";
	enter(finder, "powerLimitGpu", NULL, group);
	add(finder, RMT_POWER_LIMIT_MW, "info.enforcedmW", DECODE_UNLESS_ZERO);
	add(finder, RMT_POWER_LIMIT_REQUESTED_MW, "info.requestedmW", DECODE_UNLESS_ZERO);
	enter(finder, "instPowerUsage", NULL, group);
	add(finder, RMT_POWER_INSTANT_MW, "info.instGpuPower", DECODE_UNLESS_ZERO);
	add(finder, RMT_POWER_MW, "info.instGpuPower", DECODE_UNLESS_ZERO);
	add(finder, RMT_MODULE_POWER_INSTANT_MW, "info.instModulePower", DECODE_UNLESS_ZERO);
	enter(finder, "avgPowerUsage", NULL, group);
	add(finder, RMT_POWER_AVERAGE_MW, "info.averageGpuPower", DECODE_UNLESS_ZERO);
	add(finder, RMT_POWER_MW, "info.averageGpuPower", DECODE_UNLESS_ZERO);
	add(finder, RMT_MODULE_POWER_AVERAGE_MW, "info.averageModulePower", DECODE_UNLESS_ZERO);
	add(finder, RMT_MEM_POWER_AVERAGE_MW, "info.averageMemoryPower", DECODE_UNLESS_ZERO);
}

static void find_thermal(struct finder *finder)
{
	const char *group = "NV00DE_RUSD_POLL_THERMAL";
	enter(finder, "temperature", NULL, group);
	add(finder, RMT_TEMPERATURE_C, "info.gpuTemperature", DECODE_TEMPERATURE);
	add(finder, RMT_MEM_TEMPERATURE_C, "info.hbmTemperature", DECODE_TEMPERATURE_UNLESS_ZERO);
	enter(finder, "temperatures", "RUSD_TEMPERATURE_TYPE_GPU", group);
	add(finder, RMT_TEMPERATURE_C, "temperature", DECODE_TEMPERATURE);
	enter(finder, "temperatures", "RUSD_TEMPERATURE_TYPE_HBM", group);
	add(finder, RMT_MEM_TEMPERATURE_C, "temperature", DECODE_TEMPERATURE_UNLESS_ZERO);
	enter(finder, "temperatures", "RUSD_TEMPERATURE_TYPE_MEMORY", group);
	add(finder, RMT_MEM_TEMPERATURE_C, "temperature", DECODE_TEMPERATURE_UNLESS_ZERO);
	enter(finder, "fanCoolerStatus", NULL, "NV00DE_RUSD_POLL_FAN");
	add(finder, RMT_FAN_SPEED_RPM, "info.rpmCurr", DECODE_NUMBER);
}

/*
 * From 580 the page has a second set of ECC counts, and nothing public says which set the firmware
 * fills. A count that was left alone is 0, so the larger is right.
 */
static void add_second_counts(struct finder *finder, struct page_slot *slot, bool in_dram,
			      bool in_sram, size_t kind)
{
	/* DRAM's count and then SRAM's, in the order of `kinds` below. */
	static const char *const members[][PAGE_MAX_OTHERS] = {
		{ "dramCorTot", "sramCorUni" },
		{ "dramUncTot", "sramUncParityUni", "sramUncSecDedUni" },
		{ "dramCorrectedTotal", "sramCorrectedUnique" },
		{ "dramUncorrectedTotal", "sramParityUncorrectedUnique",
		  "sramSecDedUncorrectedUnique" },
	};
	const char *set = kind < 2 ? "info.volatileCounts" : "info.clientExposedCounts";
	struct abi_view counts = element(finder->section, set, NULL);
	for (size_t i = 0; i < PAGE_MAX_OTHERS; i++)
		if (members[kind][i] && (i == 0 ? in_dram : in_sram))
			add_other(finder, slot, counts, members[kind][i]);
}

static void find_errors(struct finder *finder)
{
	/* The places and the kinds are both in the order of the fields. */
	static const char *const places[] = { "RUSD_MEMORY_ERROR_TYPE_TOTAL",
					      "RUSD_MEMORY_ERROR_TYPE_DRAM",
					      "RUSD_MEMORY_ERROR_TYPE_SRAM" };
	static const char *const kinds[] = { "correctedVolatile", "uncorrectedVolatile",
					     "correctedAggregate", "uncorrectedAggregate" };
	const char *group = "NV00DE_RUSD_POLL_MEMORY";
	enter(finder, "memEcc", NULL, group);
	for (size_t place = 0; place < COUNT(places); place++) {
		struct abi_view counts = element(finder->section, "count", places[place]);
		for (size_t kind = 0; kind < COUNT(kinds); kind++) {
			enum rmt_field field =
				RMT_ECC_CORRECTED_VOLATILE + place * COUNT(kinds) + kind;
			struct page_slot *slot =
				add_at(finder, field, counts, kinds[kind], DECODE_NUMBER);
			add_second_counts(finder, slot, place != 2, place != 1, kind);
		}
	}
	enter(finder, "memRowRemap", NULL, group);
	add(finder, RMT_REMAPPED_ROWS_CORRECTED, "info.correctableRows", DECODE_NUMBER);
	add(finder, RMT_REMAPPED_ROWS_UNCORRECTED, "info.uncorrectableRows", DECODE_NUMBER);
	add(finder, RMT_REMAPPED_ROWS_CORRECTED_INACTIVE, "info.correctableRowsInactive",
	    DECODE_NUMBER);
	add(finder, RMT_REMAPPED_ROWS_UNCORRECTED_INACTIVE, "info.uncorrectableRowsInactive",
	    DECODE_NUMBER);
	add(finder, RMT_REMAP_PENDING, "info.isPending", DECODE_NUMBER);
	add(finder, RMT_REMAP_FAILED, "info.hasFailureOccurred", DECODE_NUMBER);
}

field_set page_fields(void)
{
	field_set fields = NO_FIELDS;
#define FROM_PAGE(...) true
#define ROW(field, ...) fields |= field_bit(field);
#include "lib/telemetry/field_table.h"
	return fields;
}

void page_layout_find(const struct page_map *map, field_set wanted, struct page_layout *layout)
{
	static uint8_t origin[PAGE_MAX_SIZE];
	const struct abi_struct *type = abi_struct(map->abi, "NV00DE_SHARED_DATA");
	struct finder finder = { map, layout, wanted, abi_view(map->abi, type, origin) };
	memset(layout, 0, sizeof(*layout));
	layout->size = map->size;
	find_memory(&finder);
	find_clocks(&finder);
	find_performance(&finder);
	find_power(&finder);
	find_thermal(&finder);
	find_errors(&finder);
}

// SPDX-License-Identifier: MIT
/* The groups and paces of fields, and the operations on a reading that all sources share. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/telemetry/field_set.h"

/* How often a sampler refreshes a field, at most. */
#define PACE_TICK INT64_C(0)
#define PACE_PCIE (500 * MILLISECOND)
#define PACE_SLOW SECOND
#define PACE_STATUS (4 * SECOND)
#define PACE_FIXED (10 * SECOND)
#define PACE_HOURLY HOUR

/* What a monitor reads, and what a caller gets who lists no fields. */
#define MONITORED_FIELDS (ALL_FIELDS & ~detail_set())
#define CORE_FIELDS FIELDS(POWER_MW, NVLINK_ACTIVE_LINKS)
#define HEAP_FIELDS (FIELD(MEM_USED_BYTES) | FIELD(MEM_FREE_BYTES))
#define MEMORY_FIELDS (FIELD(MEM_TOTAL_BYTES) | FIELD(MEM_RESERVED_BYTES) | HEAP_FIELDS)
#define BAR1_FIELDS FIELDS(BAR1_TOTAL_BYTES, BAR1_FREE_BYTES)
#define UTILIZATION_FIELDS FIELDS(GPU_UTILIZATION_PERCENT, OFA_UTILIZATION_PERCENT)
#define THROUGHPUT_FIELDS FIELDS(PCIE_TX_KBPS, PCIE_RX_KBPS)
#define NVLINK_FIELDS \
	(FIELD(NVLINK_ACTIVE_LINKS) | FIELD(NVLINK_LINKS) | FIELD(NVLINK_CONNECTED_LINKS))
#define ECC_COUNT_FIELDS FIELDS(ECC_CORRECTED_VOLATILE, ECC_SRAM_UNCORRECTED_AGGREGATE)
#define REMAP_FIELDS FIELDS(REMAPPED_ROWS_CORRECTED, REMAP_FAILED)
#define SLOWDOWN_TIME_FIELDS FIELDS(SW_POWER_CAP_TIME_US, HW_POWER_BRAKE_SLOWDOWN_TIME_US)
#define FABRIC_FIELDS FIELDS(FABRIC_STATE, FABRIC_FAULTS)
#define FABRIC_DETAILS FIELDS(FABRIC_CLIQUE_ID, FABRIC_STATUS)
#define RETIREMENT_FIELDS FIELDS(RETIRED_PAGES, RETIREMENT_PENDING)
#define PORT_FIELDS FIELDS(PCIE_PORT_GENERATION, PCIE_PORT_WIDTH)
/*
 * NVML gets these fields from the same controls as we do, but denies some to users. So where RM
 * says that the GPU lacks one, NVML is not asked. None of them is on the page. Late releases
 * of 580 have MEM_UNREPAIRABLE in NVML, although their headers have no control for it.
 */
#define RM_DECIDES_FIELDS                                                           \
	(FIELDS(RESET_STATUS, REPAIR_STATUS) | FIELDS(C2C_ENABLED, NVLINK_ERRORS) | \
	 (FIELDS(ECC_SRAM_PARITY_VOLATILE, RETIRED_PAGES_UNCORRECTED) &             \
	  ~FIELD(MEM_UNREPAIRABLE)) |                                               \
	 FABRIC_DETAILS)

/* The gap of a source that has not answered yet. Callers of the library never see it. */
#define GAP_PENDING ((enum rmt_gap)UINT8_MAX)

/* Returns the fields of details/detail_table.h. */
field_set detail_set(void);
/* Returns the least time between two reads of the field by a sampler. */
int64_t field_pace(enum rmt_field field);

/* Empties the reading, and gives every field this gap. */
void reading_clear(struct rmt_reading *reading, enum rmt_gap gap);
/* Replaces the values of these fields with this gap. */
void reading_set_gaps(struct rmt_reading *reading, field_set fields, enum rmt_gap gap);
/* Returns the fields that have this gap; RMT_GAP_NONE gives those that have a value. */
field_set reading_fields_with(const struct rmt_reading *reading, enum rmt_gap gap);
/* Gives these fields the gap for a failure, counts it, and notes a GPU that is lost or hung. */
void reading_fail(struct rmt_reading *reading, field_set fields, enum rmt_status status);

/*
 * No value is larger: it is a pebibyte, or 35 years of a kilowatt in millijoules. Thousands of
 * values therefore add up in 63 bits.
 */
#define LARGEST_VALUE (INT64_C(1) << 50)

bool field_may_be_negative(enum rmt_field field);

/* Returns false for a value that no GPU can have, such as 64 set bits. */
static inline bool field_can_hold(enum rmt_field field, int64_t value)
{
	return (uint64_t)value <= LARGEST_VALUE ||
	       (value < 0 && value >= -LARGEST_VALUE && field_may_be_negative(field));
}

/* Stores a value with its origin and time. One that the field cannot hold becomes a gap. */
static inline void reading_put(struct rmt_reading *reading, enum rmt_field field, int64_t value,
			       enum rmt_origin origin, int64_t measured)
{
	if (!field_can_hold(field, value)) {
		reading_set_gaps(reading, field_bit(field), RMT_GAP_READ_ERROR);
		return;
	}
	reading->gap[field] = RMT_GAP_NONE;
	reading->origin[field] = origin;
	reading->value[field] = value;
	reading->measured_ns[field] = measured;
	if (measured > reading->time_ns)
		reading->time_ns = measured;
}

/*
 * Merges one GPU's partial readings, the most trusted first: a field takes the first value, or
 * else the gap that explains most. Returns the fields that a pending source may yet change.
 */
field_set readings_merge(const struct rmt_reading *parts, size_t count, field_set wanted,
			 struct rmt_reading *out);
/* Returns whether a less trusted source should be asked after this gap. */
bool gap_allows_fallback(enum rmt_field field, enum rmt_gap gap);

// SPDX-License-Identifier: MIT
#include "lib/telemetry/reading.h"

#include <string.h>

#include "lib/base/util.h"

enum {
	TYPE_UNSIGNED,
	TYPE_SIGNED,
	TYPE_BOOL,
	TYPE_MASK
};

static const struct {
	const char *name;
	int64_t pace;
	bool is_signed;
} descriptions[RMT_FIELD_COUNT] = {
#define READING(enumerator, name, pace, type, ...) \
	[RMT_##enumerator] = { name, PACE_##pace, TYPE_##type == TYPE_SIGNED },
#include "lib/telemetry/field_table.h"
};

const char *rmt_field_name_sized(enum rmt_field field, size_t capacity)
{
	return (size_t)field < MIN(capacity, (size_t)RMT_FIELD_COUNT) ? descriptions[field].name
								      : NULL;
}

field_set detail_set(void)
{
	field_set details = NO_FIELDS;
#define READING(...)
#define DETAIL(enumerator, ...) details[RMT_##enumerator / 64] |= BIT(RMT_##enumerator % 64);
#include "lib/telemetry/field_table.h"
	return details;
}

int64_t field_pace(enum rmt_field field)
{
	return descriptions[field].pace;
}

bool field_may_be_negative(enum rmt_field field)
{
	return descriptions[field].is_signed;
}

void reading_clear(struct rmt_reading *reading, enum rmt_gap gap)
{
	memset(reading, 0, sizeof(*reading));
	memset(reading->gap, (int)gap, sizeof(reading->gap));
}

void reading_set_gaps(struct rmt_reading *reading, field_set fields, enum rmt_gap gap)
{
	FOR_EACH_FIELD(field, fields) {
		reading->gap[field] = gap;
		reading->origin[field] = RMT_FROM_NOWHERE;
		reading->value[field] = 0;
		reading->measured_ns[field] = 0;
	}
}

field_set reading_fields_with(const struct rmt_reading *reading, enum rmt_gap gap)
{
	field_set fields = NO_FIELDS;
	for (unsigned word = 0; 64 * word < RMT_FIELD_COUNT; word++) {
		uint64_t bits = 0;
		for (unsigned field = MIN(64 * (word + 1), (unsigned)RMT_FIELD_COUNT);
		     field-- > 64 * word;)
			bits = bits << 1 | (reading->gap[field] == gap);
		fields[word] = bits;
	}
	return fields;
}

void reading_fail(struct rmt_reading *reading, field_set fields, enum rmt_status status)
{
	enum rmt_gap gap = gap_of_status(status);
	bool is_sick = gap == RMT_GAP_LOST || gap == RMT_GAP_TIMEOUT;
	reading_set_gaps(reading, fields, gap);
	reading->read_errors += is_sick || gap == RMT_GAP_READ_ERROR;
	if (is_sick)
		reading->state = state_of_status(status);
}

static bool is_decided(enum rmt_field field, enum rmt_gap gap)
{
	return gap == RMT_GAP_NOT_SUPPORTED && has_field(RM_DECIDES_FIELDS, field);
}

bool gap_allows_fallback(enum rmt_field field, enum rmt_gap gap)
{
	if (is_decided(field, gap))
		return false;
	return gap != RMT_GAP_NONE && gap != GAP_PENDING && gap != RMT_GAP_ASLEEP &&
	       gap != RMT_GAP_LOST && gap != RMT_GAP_TIMEOUT;
}

static size_t weight(enum rmt_gap gap)
{
	static const uint8_t rising[] = {
		RMT_GAP_NO_SOURCE, RMT_GAP_NOT_SUPPORTED, RMT_GAP_DEPRECATED, GAP_PENDING,
		RMT_GAP_STALE,	   RMT_GAP_NO_PERMISSION, RMT_GAP_READ_ERROR, RMT_GAP_TIMEOUT,
		RMT_GAP_ASLEEP,	   RMT_GAP_LOST,
	};
	const uint8_t *place = memchr(rising, (int)gap, sizeof(rising));
	return place ? (size_t)(place - rising) : 0;
}

/* Returns whether the field may yet change. */
static bool merge_field(const struct rmt_reading *parts, size_t count, enum rmt_field field,
			struct rmt_reading *out)
{
	enum rmt_gap reason = RMT_GAP_NO_SOURCE;
	bool pending = false;
	bool falls_back = true;
	for (const struct rmt_reading *part = parts; part < parts + count; part++) {
		enum rmt_gap gap = part->gap[field];
		if (gap == RMT_GAP_NONE) {
			reading_put(out, field, part->value[field], part->origin[field],
				    part->measured_ns[field]);
			return pending;
		}
		if (gap == GAP_PENDING)
			pending |= falls_back;
		else if (!gap_allows_fallback(field, gap))
			falls_back = false;
		if (gap != RMT_GAP_NO_SOURCE && weight(gap) > weight(reason))
			reason = gap;
		if (is_decided(field, gap))
			break;
	}
	out->gap[field] = reason == GAP_PENDING ? RMT_GAP_TIMEOUT : reason;
	return pending;
}

field_set readings_merge(const struct rmt_reading *parts, size_t count, field_set wanted,
			 struct rmt_reading *out)
{
	field_set unsettled = NO_FIELDS;
	reading_clear(out, RMT_GAP_NO_SOURCE);
	for (size_t i = 0; i < count; i++)
		out->read_errors += parts[i].read_errors;
	FOR_EACH_FIELD(field, wanted) {
		if (merge_field(parts, count, field, out))
			unsettled |= field_bit(field);
	}
	return unsettled;
}

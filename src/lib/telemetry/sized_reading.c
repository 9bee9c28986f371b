// SPDX-License-Identifier: MIT
#include "lib/telemetry/sized_reading.h"

#include <string.h>

#include "lib/base/util.h"

#define HEAD_SIZE offsetof(struct rmt_reading, gap)

struct arrays {
	uint8_t *gap, *origin;
	int64_t *value, *measured_ns;
};

static size_t offset_of_values(size_t capacity)
{
	return round_up(HEAD_SIZE + 2 * capacity, sizeof(int64_t));
}

static struct arrays arrays_of(const struct rmt_reading *reading, size_t capacity)
{
	uint8_t *bytes = (uint8_t *)reading;
	int64_t *value = (int64_t *)(bytes + offset_of_values(capacity));
	return (struct arrays){ bytes + HEAD_SIZE, bytes + HEAD_SIZE + capacity, value,
				value + capacity };
}

/* Returns how many fields both this library and the caller know. */
static size_t common_fields(size_t capacity)
{
	return MIN(capacity, (size_t)RMT_FIELD_COUNT);
}

size_t sized_reading_size(size_t capacity)
{
	return offset_of_values(capacity) + 2 * capacity * sizeof(int64_t);
}

void sized_reading_copy(struct rmt_reading *to, size_t to_capacity, const struct rmt_reading *from,
			size_t from_capacity)
{
	struct arrays target = arrays_of(to, to_capacity);
	struct arrays source = arrays_of(from, from_capacity);
	size_t count = common_fields(MIN(to_capacity, from_capacity));
	size_t rest = to_capacity - count;
	memcpy(to, from, HEAD_SIZE + count);
	memcpy(target.origin, source.origin, count);
	memcpy(target.value, source.value, count * sizeof(int64_t));
	memcpy(target.measured_ns, source.measured_ns, count * sizeof(int64_t));
	memset(target.gap + count, RMT_GAP_NO_SOURCE, rest);
	memset(target.origin + count, RMT_FROM_NOWHERE, rest);
	memset(target.value + count, 0, rest * sizeof(int64_t));
	memset(target.measured_ns + count, 0, rest * sizeof(int64_t));
}

enum rmt_status sized_reading_fields(size_t capacity, const enum rmt_field *fields, size_t count,
				     field_set otherwise, field_set *out, struct rmt_error *err)
{
	*out = fields_if(!fields, otherwise & fields_below(common_fields(capacity)));
	for (size_t i = 0; fields && i < count; i++) {
		if ((size_t)fields[i] >= capacity)
			return fail(err, RMT_ERR_ARGUMENT, "%d is no field", (int)fields[i]);
		*out |= field_bit(fields[i]) & ALL_FIELDS;
	}
	return RMT_OK;
}

void rmt_reading_set_sized(struct rmt_reading *reading, size_t capacity, enum rmt_field field,
			   int64_t value)
{
	if ((size_t)field >= common_fields(capacity))
		return;
	struct arrays arrays = arrays_of(reading, capacity);
	bool fits = field_can_hold(field, value);
	arrays.gap[field] = fits ? RMT_GAP_NONE : RMT_GAP_READ_ERROR;
	arrays.origin[field] = fits ? RMT_FROM_CALLER : RMT_FROM_NOWHERE;
	arrays.value[field] = fits ? value : 0;
	arrays.measured_ns[field] = fits ? clock_now() : 0;
	reading->time_ns = MAX(reading->time_ns, arrays.measured_ns[field]);
}

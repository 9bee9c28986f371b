// SPDX-License-Identifier: MIT
/*
 * Readings in the layout of another release's rmtool.h. Their `capacity` is that header's
 * RMT_MAX_FIELDS, which is the length of each array. Only these functions may touch the arrays.
 */
#pragma once

#include "lib/telemetry/reading.h"

/* Returns the size in bytes of a reading with this capacity. */
size_t sized_reading_size(size_t capacity);
/* Copies the fields that both readings have. The other fields of `to` get RMT_GAP_NO_SOURCE. */
void sized_reading_copy(struct rmt_reading *to, size_t to_capacity, const struct rmt_reading *from,
			size_t from_capacity);
/*
 * Turns a caller's list of fields into a set, and leaves out those of a later release. A NULL list
 * stands for as much of `otherwise` as the caller has room for.
 */
enum rmt_status sized_reading_fields(size_t capacity, const enum rmt_field *fields, size_t count,
				     field_set otherwise, field_set *out, struct rmt_error *err);

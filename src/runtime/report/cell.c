// SPDX-License-Identifier: MIT
#include "runtime/report/cell.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"

/* Picks the largest of `symbols`, each 1000 of the last, that leaves a whole part. */
static void format_scaled(char *out, size_t size, double amount, const char *const *symbols)
{
	for (; symbols[1] && amount >= 999.95; symbols++)
		amount /= 1000;
	text_format(out, size, "%.1f %s", amount, *symbols);
}

static void format_rate(char *out, size_t size, uint64_t bytes_per_second)
{
	text_format(out, size, "%s/s", size_text(bytes_per_second).text);
}

static void format_quantity(char *out, size_t size, enum field_unit unit, uint64_t amount)
{
	static const char *const energies[] = { "J", "kJ", "MJ", "GJ", "TJ", NULL };
	static const char *const times[] = { "us", "ms", "s", NULL };
	switch (unit) {
	case UNIT_BYTES:
		text_copy(out, size, size_text(amount).text);
		break;
	case UNIT_MILLIWATTS:
		text_format(out, size, "%.1f W", (double)amount / 1000);
		break;
	case UNIT_MILLIJOULES:
		format_scaled(out, size, (double)amount / 1000, energies);
		break;
	case UNIT_KILOBYTES_PER_SECOND:
		format_rate(out, size, MIN(amount, UINT64_MAX / KIB) * KIB);
		break;
	case UNIT_BYTES_PER_SECOND:
		format_rate(out, size, amount);
		break;
	case UNIT_NANOSECONDS:
		if (amount < MICROSECOND)
			text_format(out, size, "%" PRIu64 " ns", amount);
		else
			format_scaled(out, size, (double)amount / MICROSECOND, times);
		break;
	case UNIT_MICROSECONDS:
		format_scaled(out, size, (double)amount, times);
		break;
	default:
		text_format(out, size, "%" PRIu64 "%s", amount, units[unit].symbol);
	}
}

/* Returns the field's word for a number, or NULL if it has none. */
static const char *name_of_number(const struct field *field, uint64_t number)
{
	for (uint64_t i = 0; field->names && field->names[i]; i++)
		if (i == number && *field->names[i])
			return field->names[i];
	return NULL;
}

const char *cell_text(const struct field *field, const struct value *value, char buffer[CELL_SIZE])
{
	uint64_t number = value->number;
	if (value->gap)
		return "-";
	if (name_of_number(field, number))
		return name_of_number(field, number);
	if (field->type == FIELD_BOOL)
		return number ? "yes" : "no";
	if (field->type == FIELD_LIST && !*value_text(field, value, buffer))
		return "none";
	if (field->type == FIELD_MASK) {
		text_format(buffer, CELL_SIZE, "0x%" PRIx64, number);
	} else if (field->in_tenths) {
		text_format(buffer, CELL_SIZE, "%" PRIu64 ".%" PRIu64, number / 10, number % 10);
	} else if (field->type == FIELD_SIGNED && (int64_t)number < 0) {
		*buffer = '-';
		format_quantity(buffer + 1, CELL_SIZE - 1, field->unit, -number);
	} else if (field->type == FIELD_SIGNED || field->type == FIELD_UNSIGNED) {
		format_quantity(buffer, CELL_SIZE, field->unit, number);
	} else {
		return value_text(field, value, buffer);
	}
	return buffer;
}

const char *cell_name(const struct field *field, bool is_heading, char buffer[CELL_SIZE])
{
	if (is_heading && field->heading)
		return field->heading;
	text_copy(buffer, MIN(CELL_SIZE, field_stem_length(field) + 1), field->name);
	for (char *c = buffer; is_heading && *c; c++)
		*c = (char)toupper((unsigned char)*c);
	return buffer;
}

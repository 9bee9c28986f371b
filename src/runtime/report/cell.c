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

static void format_date(char *out, size_t size, uint64_t milliseconds)
{
	struct tm local;
	time_t seconds = (time_t)(milliseconds / 1000);
	if (!localtime_r(&seconds, &local) || !strftime(out, size, "%F %T", &local))
		text_format(out, size, "%" PRIu64 " ms", milliseconds);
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
	case UNIT_BASIS_POINTS:
		text_format(out, size, "%.2f %%", (double)amount / 100);
		break;
	case UNIT_DATE:
		format_date(out, size, amount);
		break;
	default:
		text_format(out, size, "%" PRIu64 "%s", amount, units[unit].symbol);
	}
}

const char *word_for_code(const char *const *names, uint64_t code)
{
	for (uint64_t i = 0; names && names[i]; i++)
		if (i == code && *names[i])
			return names[i];
	return NULL;
}

/* A mask stays a number unless each of its bits has a word. */
static const char *mask_text(const struct field *field, uint64_t mask, char buffer[CELL_SIZE])
{
	uint64_t unnamed = mask;
	*buffer = '\0';
	FOR_EACH_BIT(bit, mask) {
		const char *word = word_for_code(field->names, bit);
		if (!word)
			break;
		text_append(buffer, CELL_SIZE, "%s%s", *buffer ? "," : "", word);
		unnamed &= ~BIT(bit);
	}
	if (unnamed || !field->names)
		text_format(buffer, CELL_SIZE, "0x%" PRIx64, mask);
	return *buffer ? buffer : "none";
}

const char *cell_text(const struct field *field, const struct value *value, char buffer[CELL_SIZE])
{
	uint64_t number = value->number;
	if (value->gap)
		return "-";
	if (field->type == FIELD_MASK)
		return mask_text(field, number, buffer);
	if (word_for_code(field->names, number))
		return word_for_code(field->names, number);
	if (field->type == FIELD_BOOL)
		return number ? "yes" : "no";
	if (field->type == FIELD_LIST && !*value_text(field, value, buffer))
		return "none";
	if (field->in_tenths) {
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

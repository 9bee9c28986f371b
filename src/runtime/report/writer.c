// SPDX-License-Identifier: MIT
#include "runtime/report/writer.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

const struct unit_spelling units[] = {
	[UNIT_NONE] = { "", "", 1, 0, "", "" },
	[UNIT_BYTES] = { "_bytes", "_bytes", 1, 0, "1023.9 MiB" },
	[UNIT_MILLIWATTS] = { "_mw", "_watts", 1, 3, "1000.0 W" },
	[UNIT_MILLIJOULES] = { "_mj", "_joules", 1, 3, "999.9 MJ" },
	[UNIT_MEGAHERTZ] = { "_mhz", "_hertz", 1000000, 0, "10000 MHz", " MHz" },
	[UNIT_CELSIUS] = { "_c", "_celsius", 1, 0, "100 C", " C" },
	[UNIT_PERCENT] = { "_percent", "_ratio", 1, 2, "100 %", " %" },
	[UNIT_KILOBYTES_PER_SECOND] = { "_kbps", "_bytes_per_second", KIB, 0, "1023.9 MiB/s" },
	[UNIT_BYTES_PER_SECOND] = { "_bytes_per_second", "_bytes_per_second", 1, 0,
				    "1023.9 MiB/s" },
	[UNIT_NANOSECONDS] = { "_ns", "_seconds", 1, 9, "999.9 ms" },
	[UNIT_MICROSECONDS] = { "_us", "_seconds", 1, 6, "999.9 ms" },
	[UNIT_BASIS_POINTS] = { "_basis_points", "_ratio", 1, 4, "100.00 %" },
	[UNIT_DATE] = { "_ms", "_seconds", 1, 3, "2026-01-01 00:00:00" },
};

size_t field_stem_length(const struct field *field)
{
	const char *suffix = units[field->unit].suffix;
	return strlen(field->name) - (text_ends_with(field->name, suffix) ? strlen(suffix) : 0);
}

const char *value_text(const struct field *field, const struct value *value,
		       char buffer[NUMBER_SIZE])
{
	if (value->gap)
		return "";
	if (field_holds_text(field))
		return value->text ? value->text : "";
	if (field->type == FIELD_BOOL)
		return value->number ? "true" : "false";
	if (field->type == FIELD_SIGNED)
		text_format(buffer, NUMBER_SIZE, "%" PRId64, (int64_t)value->number);
	else if (field->type == FIELD_HANDLE)
		text_format(buffer, NUMBER_SIZE, "0x%" PRIx64, value->number);
	else
		text_format(buffer, NUMBER_SIZE, "%" PRIu64, value->number);
	return buffer;
}

size_t list_next(const char **name, size_t length)
{
	*name += length;
	*name += strspn(*name, ",");
	return strcspn(*name, ",");
}

static unsigned code_point(const char *text, size_t length)
{
	const unsigned char *bytes = (const unsigned char *)text;
	unsigned code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++)
		code = code << 6 | (bytes[i] & 0x3fU);
	return code;
}

/* Returns how many bytes it took. */
static size_t put_character(FILE *out, const struct escaping *escaping, const char *text)
{
	const char *special = strchr(escaping->specials, *text);
	if (special) {
		fputs(escaping->replacements[special - escaping->specials], out);
		return 1;
	}
	if (*text == '\\' && escaping->doubles_backslash)
		fputc('\\', out);
	size_t length = text_plain_length(text);
	if (length) {
		fwrite(text, 1, length, out);
		return length;
	}
	length = text_utf8_length(text);
	if (length && escaping->has_unicode_escapes) {
		fprintf(out, "\\u%04x", code_point(text, length));
		return length;
	}
	fprintf(out, "%sx%02x", escaping->doubles_backslash ? "\\\\" : "\\", (unsigned char)*text);
	return 1;
}

void put_text_part(FILE *out, const struct escaping *escaping, const char *text, size_t length)
{
	for (size_t done = 0; done < length && text[done];)
		done += put_character(out, escaping, text + done);
}

void put_text(FILE *out, const struct escaping *escaping, const char *text)
{
	put_text_part(out, escaping, text, SIZE_MAX);
}

void put_time(FILE *out, int64_t time)
{
	struct timespec moment = clock_timespec(time);
	struct tm parts = { 0 };
	gmtime_r(&moment.tv_sec, &parts);
	fprintf(out, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", parts.tm_year + 1900, parts.tm_mon + 1,
		parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
		(int)(moment.tv_nsec / MILLISECOND));
}

/* Compares texts as the metric formats write them, where a byte and its \xNN are one. */
static bool spelled_alike(const char *a, const char *b)
{
	enum {
		COMPARED = 1024
	};
	char spelled_a[COMPARED];
	char spelled_b[COMPARED];
	if (!strcmp(a, b))
		return true;
	if (!strchr(a, '\\') && !strchr(b, '\\'))
		return false;
	text_printable(spelled_a, sizeof(spelled_a), a);
	text_printable(spelled_b, sizeof(spelled_b), b);
	return !strcmp(spelled_a, spelled_b);
}

static bool same_keys(const struct rows *rows, const struct row *a, const struct row *b)
{
	for (size_t i = 0; i < rows->field_count; i++) {
		const struct field *field = rows->fields[i];
		char buffer_a[NUMBER_SIZE];
		char buffer_b[NUMBER_SIZE];
		if (field->role == ROLE_KEY &&
		    !spelled_alike(value_text(field, &a->values[i], buffer_a),
				   value_text(field, &b->values[i], buffer_b)))
			return false;
	}
	return true;
}

size_t count_twins(const struct batch *batch, size_t row_index, bool at_same_time)
{
	const struct row *row = batch->rows->items[row_index];
	size_t twins = 0;
	for (size_t i = 0; i < row_index && !batch->report->has_unique_keys; i++) {
		const struct row *earlier = batch->rows->items[i];
		if (!at_same_time || row_time(batch, earlier) == row_time(batch, row))
			twins += same_keys(batch->rows, earlier, row);
	}
	return twins;
}

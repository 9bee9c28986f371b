// SPDX-License-Identifier: MIT
#include "runtime/report/writer.h"

void put_json_string(FILE *out, const char *text, size_t length)
{
	static const struct escaping escaping = {
		.specials = "\"\n\r\t",
		.replacements = { "\\\"", "\\n", "\\r", "\\t" },
		.doubles_backslash = true,
		.has_unicode_escapes = true,
	};
	fputc('"', out);
	put_text_part(out, &escaping, text, length);
	fputc('"', out);
}

static void put_list(FILE *out, const char *name)
{
	const char *separator = "";
	fputc('[', out);
	for (size_t length = 0; (length = list_next(&name, length)); separator = ", ") {
		fputs(separator, out);
		put_json_string(out, name, length);
	}
	fputc(']', out);
}

static void put_value(FILE *out, const struct field *field, const struct value *value)
{
	char buffer[NUMBER_SIZE];
	const char *text = value_text(field, value, buffer);
	if (value->gap)
		fputs("null", out);
	else if (field->type == FIELD_LIST)
		put_list(out, text);
	else if (field->type == FIELD_TEXT || field->type == FIELD_HANDLE)
		put_json_string(out, text, SIZE_MAX);
	else
		fputs(text, out);
}

static const char *gap_of(const struct value *value)
{
	return value->gap ? rmt_gap_name(value->gap) : NULL;
}

static const char *origin_of(const struct value *value)
{
	return value->origin && !value->gap ? rmt_origin_name(value->origin) : NULL;
}

/* An object that maps fields to what `note_of` says about their values. */
static void put_notes(const struct batch *batch, const struct row *row, const char *name,
		      const char *(*note_of)(const struct value *))
{
	const char *separator = "";
	fprintf(batch->out, "\"%s\": {", name);
	for (size_t i = 0; i < batch->column_count; i++) {
		const char *note = note_of(column_value(batch, row, i));
		if (!note)
			continue;
		fprintf(batch->out, "%s\"%s\": \"%s\"", separator, column_field(batch, i)->name,
			note);
		separator = ", ";
	}
	fputc('}', batch->out);
}

static const char *simulated(const struct batch *batch)
{
	return batch->report->simulated ? "true" : "false";
}

static void put_row(const struct batch *batch, const struct row *row)
{
	FILE *out = batch->out;
	bool is_reading = false;
	fputc('{', out);
	if (batch->report->stream) {
		fputs("\"time\": \"", out);
		put_time(out, row_time(batch, row));
		fprintf(out, "\", \"simulated\": %s, ", simulated(batch));
	}
	for (size_t i = 0; i < batch->column_count; i++) {
		const struct field *field = column_field(batch, i);
		const struct value *value = column_value(batch, row, i);
		fprintf(out, "\"%s\": ", field->name);
		put_value(out, field, value);
		fputs(", ", out);
		is_reading = is_reading || field_is_measured(field) || origin_of(value);
	}
	put_notes(batch, row, "missing", gap_of);
	if (is_reading) {
		fputs(", ", out);
		put_notes(batch, row, "sources", origin_of);
	}
	fputc('}', out);
}

void put_json_rows(const struct batch *batch)
{
	const struct rows *rows = batch->rows;
	bool goes_on = batch->report->is_unfinished;
	for (size_t i = 0; i < rows->count; i++) {
		fputs(i || goes_on ? ",\n  " : "\n  ", batch->out);
		put_row(batch, rows->items[i]);
	}
	if (!batch->report->has_more)
		fputs(rows->count || goes_on ? "\n]}\n" : "]}\n", batch->out);
}

bool write_json(const struct batch *batch)
{
	if (batch->report->stream) {
		for (size_t i = 0; i < batch->rows->count; i++) {
			put_row(batch, batch->rows->items[i]);
			fputc('\n', batch->out);
		}
		return true;
	}
	if (!batch->report->is_unfinished)
		fprintf(batch->out, "{\"schema\": %d, \"simulated\": %s, \"rows\": [", JSON_SCHEMA,
			simulated(batch));
	put_json_rows(batch);
	return true;
}

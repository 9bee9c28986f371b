// SPDX-License-Identifier: MIT
/* InfluxDB's line protocol, in the subset that versions 1 and 2 both take. */
#include <inttypes.h>

#include "runtime/report/writer.h"

static void put_tags(const struct batch *batch, size_t row_index)
{
	/* A tag has no escape for a backslash, and one at its end would swallow the separator. */
	static const struct escaping escaping = {
		.specials = ",= \\", .replacements = { "\\,", "\\=", "\\ ", "\\x5c" }
	};
	const struct rows *rows = batch->rows;
	for (size_t i = 0; i < rows->field_count; i++) {
		const struct field *field = rows->fields[i];
		char buffer[NUMBER_SIZE];
		const char *text = value_text(field, &rows->items[row_index]->values[i], buffer);
		if (field->role != ROLE_KEY || !*text)
			continue;
		fprintf(batch->out, ",%s=", field->name);
		put_text(batch->out, &escaping, text);
	}
	size_t twins = count_twins(batch, row_index, true);
	if (twins)
		fprintf(batch->out, ",duplicate=%zu", twins);
	if (batch->report->simulated)
		fputs(",simulated=true", batch->out);
}

/* Integers are signed here. A larger one is left out, since it would read as negative. */
static bool is_storable(const struct field *field, const struct value *value)
{
	bool too_large = field->type == FIELD_UNSIGNED && value->number > INT64_MAX;
	return field->role != ROLE_KEY && !value->gap && !too_large;
}

static void put_field(FILE *out, const struct field *field, const struct value *value)
{
	static const struct escaping escaping = {
		.specials = "\"",
		.replacements = { "\\\"" },
		.doubles_backslash = true,
	};
	char buffer[NUMBER_SIZE];
	fprintf(out, "%s=", field->name);
	if (field_holds_text(field) || field->type == FIELD_HANDLE) {
		fputc('"', out);
		put_text(out, &escaping, value_text(field, value, buffer));
		fputc('"', out);
	} else if (field->type == FIELD_BOOL) {
		fputs(value_text(field, value, buffer), out);
	} else {
		fprintf(out, "%" PRId64 "i", (int64_t)value->number);
	}
}

static void put_line(const struct batch *batch, size_t row_index)
{
	const struct row *row = batch->rows->items[row_index];
	bool only_keys = true;
	bool has_fields = false;
	for (size_t i = 0; i < batch->column_count; i++) {
		const struct field *field = column_field(batch, i);
		only_keys = only_keys && field->role == ROLE_KEY;
		has_fields = has_fields || is_storable(field, column_value(batch, row, i));
	}
	/* A line needs a field. A row of gaps has nothing to say; a row of keys says it exists. */
	if (!has_fields && !only_keys)
		return;
	fprintf(batch->out, "rmtool_%s", batch->report->subject);
	put_tags(batch, row_index);
	if (only_keys)
		fputs(" info=1i", batch->out);
	char separator = ' ';
	for (size_t i = 0; i < batch->column_count; i++) {
		if (!is_storable(column_field(batch, i), column_value(batch, row, i)))
			continue;
		fputc(separator, batch->out);
		put_field(batch->out, column_field(batch, i), column_value(batch, row, i));
		separator = ',';
	}
	fprintf(batch->out, " %" PRId64 "\n", row_time(batch, row));
}

bool write_influx(const struct batch *batch)
{
	for (size_t i = 0; i < batch->rows->count; i++)
		put_line(batch, i);
	return true;
}

// SPDX-License-Identifier: MIT
/* Quoting follows RFC 4180. Records end in a bare line feed, which cut and awk expect. */
#include <string.h>

#include "runtime/report/writer.h"

static void put_cell_text(FILE *out, const char *text)
{
	static const struct escaping escaping = { .specials = "\"\n\r\t",
						  .replacements = { "\"\"", "\n", "\r", "\t" } };
	/* Quotes also set an empty text apart from a gap. Some locales split at semicolons. */
	const char *quote = !*text || strpbrk(text, "\",;\n\r\t") ? "\"" : "";
	bool is_formula = *text && strchr("=+-@\t\r", *text);
	fprintf(out, "%s%s", quote, is_formula ? "'" : "");
	put_text(out, &escaping, text);
	fputs(quote, out);
}

static const char *separator(const struct batch *batch, size_t column)
{
	return column || batch->report->stream ? "," : "";
}

static void put_heading(const struct batch *batch)
{
	if (batch->report->stream)
		fputs("time", batch->out);
	for (size_t i = 0; i < batch->column_count; i++)
		fprintf(batch->out, "%s%s", separator(batch, i), column_field(batch, i)->name);
	fputc('\n', batch->out);
}

static void put_row(const struct batch *batch, const struct row *row)
{
	/* Readers skip blank lines, so a gap that stands alone is quoted. */
	bool alone = batch->column_count == 1 && !batch->report->stream;
	if (batch->report->stream)
		put_time(batch->out, row_time(batch, row));
	for (size_t i = 0; i < batch->column_count; i++) {
		const struct field *field = column_field(batch, i);
		const struct value *value = column_value(batch, row, i);
		char buffer[NUMBER_SIZE];
		const char *text = value_text(field, value, buffer);
		fputs(separator(batch, i), batch->out);
		if (value->gap ? alone : field_holds_text(field))
			put_cell_text(batch->out, text);
		else
			fputs(text, batch->out);
	}
	fputc('\n', batch->out);
}

bool write_csv(const struct batch *batch)
{
	if (!batch->report->started)
		put_heading(batch);
	for (size_t i = 0; i < batch->rows->count; i++)
		put_row(batch, batch->rows->items[i]);
	return true;
}

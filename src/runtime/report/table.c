// SPDX-License-Identifier: MIT
/* Tables for people. We spell the cells and libsmartcols lines them up. */
#include <ctype.h>
#include <inttypes.h>
#include <libsmartcols.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"
#include "runtime/report/writer.h"

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[31m"

enum {
	CELL_SIZE = 96
};

struct table_printer {
	const struct batch *batch;
	struct libscols_table *layout;
	struct libscols_line *line;
	size_t next_cell;
	bool has_non_ascii;
	bool failed;
};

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

/* The room that a stream keeps for a column, so that it stays put as its values grow. */
static size_t usual_width(const struct field *field)
{
	return strlen(field->type == FIELD_MASK ? "0x1ff" : units[field->unit].widest);
}

static void add_line(struct table_printer *table)
{
	table->line = scols_table_new_line(table->layout, NULL);
	table->next_cell = 0;
}

static void add_cell(struct table_printer *table, const char *text, const char *colour)
{
	size_t size = strlen("\\xNN") * strlen(text) + 1;
	char *spelled = malloc(size);
	struct libscols_cell *cell =
		table->line ? scols_line_get_cell(table->line, table->next_cell++) : NULL;
	if (spelled && cell) {
		text_printable(spelled, size, text);
		for (const char *c = spelled; *c; c++)
			table->has_non_ascii |= !isascii(*c);
	}
	if (!spelled || !cell || scols_cell_set_data(cell, spelled) ||
	    scols_cell_set_color(cell, colour))
		table->failed = true;
	free(spelled);
}

static void add_value(struct table_printer *table, const struct row *row, size_t column)
{
	const struct field *field = column_field(table->batch, column);
	const struct value *value = column_value(table->batch, row, column);
	char buffer[CELL_SIZE] = "-";
	const char *text = buffer;
	if (value->gap) {
		bool is_fault = value->gap == RMT_GAP_LOST || value->gap == RMT_GAP_TIMEOUT ||
				value->gap == RMT_GAP_READ_ERROR;
		add_cell(table, "-", is_fault ? RED : FAINT);
		return;
	}
	if (field->type == FIELD_BOOL)
		text = value->number ? "yes" : "no";
	else if (field->type == FIELD_MASK)
		text_format(buffer, sizeof(buffer), "0x%" PRIx64, value->number);
	else if (field->type == FIELD_SIGNED && (int64_t)value->number < 0)
		format_quantity(buffer + 1, sizeof(buffer) - 1, field->unit, -value->number);
	else if (field->type == FIELD_SIGNED || field->type == FIELD_UNSIGNED)
		format_quantity(buffer, sizeof(buffer), field->unit, value->number);
	else
		text = value_text(field, value, buffer);
	add_cell(table, field->type == FIELD_LIST && !*text ? "none" : text, NULL);
}

static void add_time(struct table_printer *table, const struct row *row)
{
	struct timespec moment = clock_timespec(row_time(table->batch, row));
	struct tm parts = { 0 };
	char text[CELL_SIZE];
	localtime_r(&moment.tv_sec, &parts);
	text_format(text, sizeof(text), "%02d:%02d:%02d.%03d", parts.tm_hour, parts.tm_min,
		    parts.tm_sec, (int)(moment.tv_nsec / MILLISECOND));
	add_cell(table, text, NULL);
}

/* Values carry their own units, so names drop theirs. */
static void add_name(struct table_printer *table, const struct field *field, bool is_heading)
{
	char name[CELL_SIZE];
	text_copy(name, MIN(sizeof(name), field_stem_length(field) + 1), field->name);
	for (char *c = name; is_heading && *c; c++)
		*c = (char)toupper((unsigned char)*c);
	add_cell(table, is_heading && field->heading ? field->heading : name, BOLD);
}

static void add_column(struct table_printer *table, size_t least_width, int flags)
{
	if (!scols_table_new_column(table->layout, "", (double)least_width, flags))
		table->failed = true;
}

static void fill_block(struct table_printer *table, const struct row *row)
{
	const struct batch *batch = table->batch;
	add_column(table, 0, 0);
	add_column(table, 0, 0);
	if (batch->report->stream) {
		add_line(table);
		add_cell(table, "time", BOLD);
		add_time(table, row);
	}
	for (size_t i = 0; i < batch->column_count; i++) {
		add_line(table);
		add_name(table, column_field(batch, i), false);
		add_value(table, row, i);
	}
}

static void fill_grid(struct table_printer *table)
{
	const struct batch *batch = table->batch;
	const struct report *report = batch->report;
	if (report->stream)
		add_column(table, 0, 0);
	for (size_t i = 0; i < batch->column_count; i++) {
		const struct field *field = column_field(batch, i);
		bool is_number = !field_holds_text(field) && field->type != FIELD_BOOL;
		size_t width = report->stream ? usual_width(field) : 0;
		if (report->stream || report->is_unfinished)
			width = MAX(width, report->widths[i]);
		add_column(table, width, is_number ? SCOLS_FL_RIGHT : 0);
	}
	/* The heading is a line like the others, since libsmartcols drops that of an empty table.
	 */
	if (!report->started) {
		add_line(table);
		if (report->stream)
			add_cell(table, "TIME", BOLD);
		for (size_t i = 0; i < batch->column_count; i++)
			add_name(table, column_field(batch, i), true);
	}
	for (size_t i = 0; i < batch->rows->count; i++) {
		add_line(table);
		if (report->stream)
			add_time(table, batch->rows->items[i]);
		for (size_t j = 0; j < batch->column_count; j++)
			add_value(table, batch->rows->items[i], j);
	}
}

static void remember_widths(const struct table_printer *table)
{
	struct report *report = table->batch->report;
	for (size_t i = 0; i < table->batch->column_count; i++) {
		size_t width = scols_column_get_width(
			scols_table_get_column(table->layout, i + report->stream));
		report->widths[i] = (uint16_t)MIN(width, UINT16_MAX);
	}
}

static bool wants_colour(FILE *out)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	return !(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb")) &&
	       isatty(fileno(out));
}

static bool print(const struct table_printer *table)
{
	/* Widths come from the locale. Loading one takes time, so ASCII goes without. */
	locale_t utf8 = table->has_non_ascii ? newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) : NULL;
	locale_t previous = uselocale(utf8);
	scols_table_set_stream(table->layout, table->batch->out);
	scols_table_set_termforce(table->layout, SCOLS_TERMFORCE_NEVER);
	scols_table_enable_colors(table->layout, wants_colour(table->batch->report->out));
	scols_table_enable_noheadings(table->layout, true);
	scols_table_enable_noencoding(table->layout, true);
	bool printed = !scols_table_set_column_separator(table->layout, "  ") &&
		       !scols_print_table(table->layout);
	uselocale(previous);
	if (utf8)
		freelocale(utf8);
	return printed;
}

/* A vertical table holds just the row at `row_index`, and a grid all rows. */
static bool put_table(const struct batch *batch, size_t row_index)
{
	bool vertical = batch->report->vertical;
	struct table_printer table = { .batch = batch, .layout = scols_new_table() };
	if (!table.layout)
		return false;
	if (vertical)
		fill_block(&table, batch->rows->items[row_index]);
	else
		fill_grid(&table);
	bool printed = !table.failed && print(&table);
	if (printed && !vertical)
		remember_widths(&table);
	scols_unref_table(table.layout);
	return printed;
}

bool write_table(const struct batch *batch)
{
	if (!batch->column_count || (batch->report->is_unfinished && !batch->rows->count))
		return true;
	if (!batch->report->vertical)
		return put_table(batch, 0);
	for (size_t i = 0; i < batch->rows->count; i++) {
		if (i || batch->report->started)
			fputc('\n', batch->out);
		if (!put_table(batch, i))
			return false;
	}
	return true;
}

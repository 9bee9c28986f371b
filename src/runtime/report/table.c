// SPDX-License-Identifier: MIT
/* Tables for people. We spell the cells and libsmartcols lines them up. */
#include <ctype.h>
#include <libsmartcols.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/report/cell.h"
#include "runtime/report/table_fit.h"

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[31m"
#define SECTION_INDENT "  "

struct table_printer {
	const struct batch *batch;
	struct libscols_table *layout;
	struct libscols_line *line;
	size_t next_cell;
	bool has_non_ascii;
	bool failed;
};

static void add_line(struct table_printer *table)
{
	table->line = scols_table_new_line(table->layout, NULL);
	table->next_cell = 0;
}

/* Breaks the text into lines in place. Its buffer must have room for twice its length. */
static void wrap(char *text, size_t width)
{
	while (*(text += text_line_length(text, width))) {
		if (*text != ' ')
			memmove(text + 1, text, strlen(text) + 1);
		*text++ = '\n';
	}
}

/* Text that is longer than `width` is wrapped, unless that is 0. */
static void add_cell(struct table_printer *table, const char *text, const char *colour,
		     size_t width)
{
	size_t size = strlen("\\xNN\n") * strlen(text) + 1;
	char *spelled = malloc(size);
	struct libscols_cell *cell =
		table->line ? scols_line_get_cell(table->line, table->next_cell++) : NULL;
	if (spelled && cell) {
		text_printable(spelled, size, text);
		for (const char *c = spelled; *c; c++)
			table->has_non_ascii |= !isascii(*c);
		if (width)
			wrap(spelled, width);
	}
	if (!spelled || !cell || scols_cell_set_data(cell, spelled) ||
	    scols_cell_set_color(cell, colour))
		table->failed = true;
	free(spelled);
}

static void add_value(struct table_printer *table, const struct row *row, size_t column,
		      size_t width)
{
	const struct value *value = column_value(table->batch, row, column);
	char buffer[CELL_SIZE];
	bool is_fault = value->gap == RMT_GAP_LOST || value->gap == RMT_GAP_TIMEOUT ||
			value->gap == RMT_GAP_READ_ERROR;
	const char *gap_colour = is_fault ? RED : FAINT;
	add_cell(table, cell_text(column_field(table->batch, column), value, buffer),
		 value->gap ? gap_colour : NULL, width);
}

static void add_time(struct table_printer *table, const struct row *row)
{
	struct timespec moment = clock_timespec(row_time(table->batch, row));
	struct tm parts = { 0 };
	char text[CELL_SIZE];
	localtime_r(&moment.tv_sec, &parts);
	text_format(text, sizeof(text), "%02d:%02d:%02d.%03d", parts.tm_hour, parts.tm_min,
		    parts.tm_sec, (int)(moment.tv_nsec / MILLISECOND));
	add_cell(table, text, NULL, 0);
}

static void add_column(struct table_printer *table, size_t least_width, int flags)
{
	struct libscols_column *column =
		scols_table_new_column(table->layout, "", (double)least_width, flags);
	table->failed |= !column;
	if (column && (flags & SCOLS_FL_WRAP))
		scols_column_set_wrapfunc(column, scols_wrapnl_chunksize, scols_wrapnl_nextchunk,
					  NULL);
}

/* Columns that the user has chosen stay in the user's order, with no sections. */
static const char *section_of(const struct batch *batch, size_t column)
{
	const char *section = column_field(batch, column)->section;
	return section && !batch->report->has_chosen_columns ? section : "";
}

/* Adds the lines of the section that begins at column `first`, unless it has begun earlier. */
static void add_section(struct table_printer *table, const struct row *row, size_t first,
			size_t width)
{
	const struct batch *batch = table->batch;
	const char *section = section_of(batch, first);
	char buffer[CELL_SIZE];
	for (size_t i = 0; i < first; i++)
		if (strcmp(section_of(batch, i), section) == 0)
			return;
	if (*section) {
		add_line(table);
		add_cell(table, section, BOLD, 0);
	}
	for (size_t i = first; i < batch->column_count; i++) {
		if (strcmp(section_of(batch, i), section) != 0)
			continue;
		const char *name = cell_name(column_field(batch, i), false, buffer);
		add_line(table);
		add_cell(table, formatted("%s%s", *section ? SECTION_INDENT : "", name).text,
			 *section ? NULL : BOLD, 0);
		add_value(table, row, i, width);
	}
}

static void fill_block(struct table_printer *table, const struct row *row)
{
	const struct batch *batch = table->batch;
	size_t margin = 0;
	for (size_t i = 0; i < batch->column_count; i++)
		margin = MAX(margin, field_stem_length(column_field(batch, i)));
	margin += strlen(SECTION_INDENT COLUMN_GAP);
	size_t width = MAX(batch->report->width, margin) - margin;
	add_column(table, 0, 0);
	add_column(table, 0, width ? SCOLS_FL_WRAP : 0);
	if (batch->report->stream) {
		add_line(table);
		add_cell(table, "time", BOLD, 0);
		add_time(table, row);
	}
	for (size_t i = 0; i < batch->column_count; i++)
		add_section(table, row, i, width);
}

/* A later page leaves out the rows that have nothing but empty texts in its own columns. */
static bool page_shows(const struct batch *batch, const struct table_page *page,
		       const struct row *row)
{
	char buffer[CELL_SIZE];
	for (size_t i = page->key_count; page->key_count && i < page->count; i++) {
		size_t column = page->columns[i].column;
		if (*cell_text(column_field(batch, column), column_value(batch, row, column),
			       buffer))
			return true;
	}
	return !page->key_count;
}

static void fill_grid(struct table_printer *table, const struct table_page *page, bool has_heading)
{
	const struct batch *batch = table->batch;
	const struct page_column *end = page->columns + page->count;
	bool is_stream = batch->report->stream;
	char buffer[CELL_SIZE];
	if (is_stream)
		add_column(table, 0, 0);
	for (const struct page_column *at = page->columns; at < end; at++) {
		const struct field *field = column_field(batch, at->column);
		bool is_number =
			!field_holds_text(field) && field->type != FIELD_BOOL && !field->names;
		int text_flags = at->width ? SCOLS_FL_WRAP : 0;
		add_column(table, table_kept_width(batch, at->column),
			   is_number ? SCOLS_FL_RIGHT : text_flags);
	}
	/* The heading is a line like the others, since libsmartcols drops an empty table's own. */
	if (has_heading) {
		add_line(table);
		if (is_stream)
			add_cell(table, "TIME", BOLD, 0);
		for (const struct page_column *at = page->columns; at < end; at++)
			add_cell(table, cell_name(column_field(batch, at->column), true, buffer),
				 BOLD, 0);
	}
	for (size_t i = 0; i < batch->rows->count; i++) {
		const struct row *row = batch->rows->items[i];
		if (!page_shows(batch, page, row))
			continue;
		add_line(table);
		if (is_stream)
			add_time(table, row);
		for (const struct page_column *at = page->columns; at < end; at++)
			add_value(table, row, at->column, at->width);
	}
}

static void remember_widths(const struct table_printer *table, const struct table_page *page)
{
	struct report *report = table->batch->report;
	for (size_t i = 0; i < page->count; i++) {
		size_t width = scols_column_get_width(
			scols_table_get_column(table->layout, i + report->stream));
		report->widths[page->columns[i].column] = (uint16_t)MIN(width, UINT16_MAX);
	}
}

static bool wants_colour(FILE *out)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	return !(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb")) &&
	       isatty(fileno(out));
}

/* libsmartcols pads a cell even if nothing follows it on the line. */
static void put_trimmed(FILE *out, const char *text)
{
	while (*text) {
		size_t end = strcspn(text, "\n");
		size_t length = end;
		while (length && text[length - 1] == ' ')
			length--;
		fprintf(out, "%.*s\n", (int)length, text);
		text += end + (text[end] == '\n');
	}
}

static bool print(const struct table_printer *table)
{
	/* Widths come from the locale. Loading one takes time, so ASCII goes without. */
	locale_t utf8 = table->has_non_ascii ? newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) : NULL;
	locale_t previous = uselocale(utf8);
	char *text = NULL;
	scols_table_set_termforce(table->layout, SCOLS_TERMFORCE_NEVER);
	scols_table_enable_colors(table->layout, wants_colour(table->batch->report->out));
	scols_table_enable_noheadings(table->layout, true);
	scols_table_enable_noencoding(table->layout, true);
	bool printed = !scols_table_set_column_separator(table->layout, COLUMN_GAP) &&
		       !scols_print_table_to_string(table->layout, &text) && text;
	if (printed)
		put_trimmed(table->batch->out, text);
	free(text);
	uselocale(previous);
	if (utf8)
		freelocale(utf8);
	return printed;
}

/* Writes a block for the row, or else a grid with the page's columns of all rows. */
static bool put_table(const struct batch *batch, const struct row *row,
		      const struct table_page *page, bool has_heading)
{
	struct table_printer table = { .batch = batch, .layout = scols_new_table() };
	if (!table.layout)
		return false;
	if (page)
		fill_grid(&table, page, has_heading);
	else
		fill_block(&table, row);
	bool printed = !table.failed && print(&table);
	if (printed && page)
		remember_widths(&table, page);
	scols_unref_table(table.layout);
	return printed;
}

static bool put_pages(const struct batch *batch)
{
	struct table_needs needs;
	struct table_page page = { 0 };
	bool is_first = !batch->report->started;
	table_measure(batch, &needs);
	if (is_first && needs.count < batch->column_count)
		fprintf(batch->out, "Columns left out: %zu. Widen the terminal, or use --fields.\n",
			batch->column_count - needs.count);
	for (size_t shown = 0; table_next_page(batch, &needs, &page); shown = page.next) {
		bool is_split = shown || page.next < needs.count;
		if (is_split && (shown || !is_first))
			fputc('\n', batch->out);
		if (!put_table(batch, NULL, &page, is_first || is_split))
			return false;
	}
	return true;
}

bool write_table(const struct batch *batch)
{
	if (!batch->column_count || (batch->report->is_unfinished && !batch->rows->count))
		return true;
	if (!batch->report->vertical)
		return put_pages(batch);
	for (size_t i = 0; i < batch->rows->count; i++) {
		if (i || batch->report->started)
			fputc('\n', batch->out);
		if (!put_table(batch, batch->rows->items[i], NULL, false))
			return false;
	}
	return true;
}

// SPDX-License-Identifier: MIT
#include "runtime/report/table_fit.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/report/cell.h"

enum {
	GAP = sizeof(COLUMN_GAP) - 1,
	TIME_WIDTH = sizeof("00:00:00.000") - 1,
	/* Text in a narrower column is hard to read. */
	LEAST_WRAPPED_WIDTH = 24,
};

size_t table_kept_width(const struct batch *batch, size_t column)
{
	const struct report *report = batch->report;
	const struct field *field = column_field(batch, column);
	if (!report->stream)
		return report->is_unfinished ? report->widths[column] : 0;
	/* A stream keeps room for a column, so that it stays put as its values grow. */
	const char *widest = field->type == FIELD_MASK ? "0x1ff" : units[field->unit].widest;
	return MAX(strlen(widest), report->widths[column]);
}

static size_t longest_word(const char *text)
{
	size_t longest = 0;
	for (size_t length; *text; text += length + (text[length] == ' ')) {
		length = text_line_length(text, 0);
		longest = MAX(longest, length);
	}
	return longest;
}

/* It counts bytes, which are never fewer than the columns that they take. */
static void measure_column(const struct batch *batch, size_t column, struct table_needs *needs)
{
	const struct field *field = column_field(batch, column);
	char buffer[CELL_SIZE];
	size_t most = MAX(strlen(cell_name(field, true, buffer)), table_kept_width(batch, column));
	size_t least = MAX(most, LEAST_WRAPPED_WIDTH);
	for (size_t i = 0; i < batch->rows->count; i++) {
		const struct value *value = column_value(batch, batch->rows->items[i], column);
		const char *text = cell_text(field, value, buffer);
		most = MAX(most, strlen(text));
		least = MAX(least, longest_word(text));
	}
	needs->most[column] = most;
	needs->least[column] = MIN(least, most);
}

void table_measure(const struct batch *batch, struct table_needs *needs)
{
	const struct report *report = batch->report;
	size_t margin = report->stream ? TIME_WIDTH + GAP : 0;
	size_t total = 0;
	*needs = (struct table_needs){ .room = SIZE_MAX, .count = batch->column_count };
	if (!report->width)
		return;
	/* Each column is counted with the gap after it, which the last one lacks. */
	needs->room = MAX(report->width, margin) - margin + GAP;
	for (size_t i = 0; i < needs->count; i++) {
		measure_column(batch, i, needs);
		total += needs->least[i] + GAP;
	}
	/* A stream is read for its trends, which a line for each sample shows best. */
	while (report->stream && !report->has_chosen_columns && total > needs->room &&
	       needs->count > 1 && field_is_measured(column_field(batch, needs->count - 1)))
		total -= needs->least[--needs->count] + GAP;
}

/* Returns the room that the column takes. */
static size_t add_column(struct table_page *page, const struct table_needs *needs, size_t column)
{
	page->columns[page->count++] = (struct page_column){ column, needs->least[column] };
	return needs->least[column] + GAP;
}

/* Shares out the spare room evenly among the columns that would be wrapped. */
static void widen(struct table_page *page, const struct table_needs *needs, size_t spare)
{
	for (size_t before = 0; spare && spare != before;) {
		before = spare;
		for (size_t i = 0; spare && i < page->count; i++) {
			if (page->columns[i].width < needs->most[page->columns[i].column]) {
				page->columns[i].width++;
				spare--;
			}
		}
	}
}

bool table_next_page(const struct batch *batch, const struct table_needs *needs,
		     struct table_page *page)
{
	size_t next = page->next;
	size_t used = 0;
	if (next == needs->count)
		return false;
	page->count = 0;
	/* The first column and the keys tell the rows apart. They get up to a third of the room. */
	for (size_t i = 0; i < next; i++)
		if ((!i || column_field(batch, i)->role == ROLE_KEY) &&
		    used + needs->least[i] <= needs->room / 3)
			used += add_column(page, needs, i);
	page->key_count = page->count;
	do
		used += add_column(page, needs, next++);
	while (next < needs->count && used + needs->least[next] + GAP <= needs->room);
	page->next = next;
	widen(page, needs, needs->room - MIN(used, needs->room));
	return true;
}

// SPDX-License-Identifier: MIT
/*
 * Fits a table's columns into a terminal. Long texts are wrapped first. The columns that still do
 * not fit form further tables below, called pages here, each of which repeats the keys.
 */
#pragma once

#include "runtime/report/writer.h"

#define COLUMN_GAP "  "

/* Some of a batch's columns. A zeroed page comes before the first. */
struct table_page {
	size_t count;
	size_t key_count; /* the leading columns that an earlier page has shown too */
	size_t next; /* the first of the batch's columns that is left for later pages */
	struct page_column {
		uint16_t column;
		size_t width; /* longer texts are wrapped; 0 for no limit */
	} columns[REPORT_MAX_FIELDS];
};

/* What each column needs. `least` is less than `most` if its texts can be wrapped. */
struct table_needs {
	size_t room; /* what the terminal leaves for these columns */
	size_t count; /* less than the batch has if a stream leaves columns out */
	size_t least[REPORT_MAX_FIELDS], most[REPORT_MAX_FIELDS];
};

/* Returns the width that a column keeps from batch to batch, or 0. */
size_t table_kept_width(const struct batch *batch, size_t column);
void table_measure(const struct batch *batch, struct table_needs *needs);
/* Replaces `page` with the next one. Returns false if there is none. */
bool table_next_page(const struct batch *batch, const struct table_needs *needs,
		     struct table_page *page);

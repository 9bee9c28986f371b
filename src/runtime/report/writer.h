// SPDX-License-Identifier: MIT
/* What the five writers share. */
#pragma once

#include "runtime/report/report.h"

/* One call of report_write(). */
struct batch {
	struct report *report;
	const struct rows *rows;
	FILE *out; /* in memory, so that a batch reaches its reader whole */
	int64_t now;
	uint16_t columns[REPORT_MAX_FIELDS]; /* the report's, each once */
	size_t column_count;
};

/* Each writes a batch in its format, and returns false when memory runs out. */
bool write_table(const struct batch *batch);
bool write_json(const struct batch *batch);
bool write_csv(const struct batch *batch);
bool write_prometheus(const struct batch *batch);
bool write_influx(const struct batch *batch);

static inline const struct field *column_field(const struct batch *batch, size_t column)
{
	return batch->rows->fields[batch->columns[column]];
}

static inline const struct value *column_value(const struct batch *batch, const struct row *row,
					       size_t column)
{
	return &row->values[batch->columns[column]];
}

static inline int64_t row_time(const struct batch *batch, const struct row *row)
{
	return row->time ? row->time : batch->now;
}

static inline bool field_holds_text(const struct field *field)
{
	return field->type == FIELD_TEXT || field->type == FIELD_LIST;
}

static inline bool field_is_measured(const struct field *field)
{
	return field->role == ROLE_GAUGE || field->role == ROLE_COUNTER;
}

/* How each format spells a unit. */
extern const struct unit_spelling {
	const char *suffix; /* of a field's name */
	/* Prometheus's base unit, in which a value is exactly number * multiplier / 10^decimals. */
	const char *base_suffix;
	uint32_t multiplier;
	unsigned decimals;
	const char *widest; /* the widest cell that a table usually has */
	const char *symbol; /* follows the number in a table; NULL if the table scales the number */
} units[];

/* Returns the length of a field's name without its unit. */
size_t field_stem_length(const struct field *field);

enum {
	NUMBER_SIZE = sizeof("-9223372036854775808")
};

/* Returns a value in full, before any escaping. The result may point into `buffer`. */
const char *value_text(const struct field *field, const struct value *value,
		       char buffer[NUMBER_SIZE]);

/* Steps to the next name of a FIELD_LIST and returns its length, or 0. Start with `length` 0. */
size_t list_next(const char **name, size_t length);

/* How a format writes text. Other control characters and invalid UTF-8 are spelled \xNN. */
struct escaping {
	const char *specials;
	const char *replacements[4]; /* one for each of `specials` */
	bool doubles_backslash; /* also that of \xNN */
	bool has_unicode_escapes; /* control characters are kept, as \uNNNN */
};

/* Writes at most `length` bytes of `text`, which must not end within a character. */
void put_text_part(FILE *out, const struct escaping *escaping, const char *text, size_t length);
void put_text(FILE *out, const struct escaping *escaping, const char *text);

enum {
	JSON_SCHEMA = 1
};

void put_json_string(FILE *out, const char *text, size_t length);
/* Writes the rows into a document's open array, and closes both unless the report has more. */
void put_json_rows(const struct batch *batch);
/* Writes a time as in RFC 3339, in UTC and to the millisecond. */
void put_time(FILE *out, int64_t time);

/*
 * Counts the earlier rows with the same keys as this one. Metric stores keep one value per series
 * and time, so such a row needs one more label.
 */
size_t count_twins(const struct batch *batch, size_t row_index, bool at_same_time);

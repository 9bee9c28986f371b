// SPDX-License-Identifier: MIT
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/report/writer.h"

static bool make_room(struct rows *rows)
{
	if (rows->count < rows->capacity)
		return true;
	size_t capacity = rows->capacity ? 2 * rows->capacity : 16;
	struct row **items = reallocarray(rows->items, capacity, sizeof(struct row *));
	if (!items)
		return false;
	rows->items = items;
	rows->capacity = capacity;
	return true;
}

struct row *rows_add(struct rows *rows)
{
	struct row *row = NULL;
	if (make_room(rows))
		row = calloc(1, sizeof(*row) + rows->field_count * sizeof(row->values[0]));
	if (!row) {
		rows->out_of_memory = true;
		return NULL;
	}
	for (size_t i = 0; i < rows->field_count; i++)
		row->values[i].gap = RMT_GAP_NOT_SUPPORTED;
	rows->items[rows->count++] = row;
	return row;
}

struct value *row_value(const struct rows *rows, struct row *row, const char *name)
{
	for (size_t i = 0; row && i < rows->field_count; i++)
		if (!strcmp(rows->fields[i]->name, name))
			return &row->values[i];
	return NULL;
}

struct value *row_set(struct rows *rows, struct row *row, const char *name, uint64_t number)
{
	struct value *value = row_value(rows, row, name);
	if (!value)
		return NULL;
	assert(!field_holds_text(rows->fields[value - row->values]));
	value->number = number;
	value->gap = RMT_GAP_NONE;
	return value;
}

struct value *row_set_text(struct rows *rows, struct row *row, const char *name, const char *text)
{
	struct value *value = row_value(rows, row, name);
	if (!value)
		return NULL;
	assert(field_holds_text(rows->fields[value - row->values]));
	char *previous = value->text;
	/* gcc 12's analyser takes a strdup() into a flexible array for a leak. */
	if (asprintf(&value->text, "%s", text) < 0) {
		value->text = previous;
		rows->out_of_memory = true;
		return NULL;
	}
	free(previous);
	value->gap = RMT_GAP_NONE;
	return value;
}

struct value *row_set_gap(struct rows *rows, struct row *row, const char *name, enum rmt_gap gap)
{
	struct value *value = row_value(rows, row, name);
	if (!value)
		return NULL;
	free(value->text);
	/* A gap without a reason would read as the value 0. */
	*value = (struct value){ .gap = (uint8_t)(gap ? gap : RMT_GAP_NOT_SUPPORTED) };
	return value;
}

struct value *row_set_or_gap(struct rows *rows, struct row *row, const char *name, uint64_t number,
			     enum rmt_gap gap)
{
	return gap ? row_set_gap(rows, row, name, gap) : row_set(rows, row, name, number);
}

struct value *row_set_text_or_gap(struct rows *rows, struct row *row, const char *name,
				  const char *text, enum rmt_gap gap)
{
	return gap ? row_set_gap(rows, row, name, gap) : row_set_text(rows, row, name, text);
}

void row_set_unless_empty(struct rows *rows, struct row *row, const char *name, const char *text)
{
	if (*text)
		row_set_text(rows, row, name, text);
}

void row_set_gaps(struct rows *rows, struct row *row, const struct field *fields, enum rmt_gap gap)
{
	for (; fields->name; fields++)
		row_set_gap(rows, row, fields->name, gap);
}

void value_set_origin(struct value *value, enum rmt_origin origin)
{
	if (value && !value->gap)
		value->origin = origin;
}

void rows_clear(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		for (size_t j = 0; j < rows->field_count; j++)
			free(rows->items[i]->values[j].text);
		free(rows->items[i]);
	}
	free(rows->items);
	*rows = (struct rows){ .fields = rows->fields, .field_count = rows->field_count };
}

// SPDX-License-Identifier: MIT
/* nvidia-smi's CSV, which has a space after each comma and quotes nothing. */
#include <string.h>
#include <strings.h>

#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

const struct smi_column *smi_column_named(const struct smi_column *known, const char *name)
{
	for (const struct smi_column *column = known; column->name; column++)
		if (strcasecmp(column->name, name) == 0 ||
		    (column->alias && strcasecmp(column->alias, name) == 0))
			return column;
	return NULL;
}

static const struct smi_column *find_column(const struct smi_column *known, const char *name,
					    struct rmt_error *err)
{
	const struct smi_column *found = smi_column_named(known, name);
	if (found)
		return found;
	struct text_nearest nearest = { .typed = name };
	for (const struct smi_column *column = known; column->name; column++) {
		text_nearest_offer(&nearest, column->name);
		if (column->alias)
			text_nearest_offer(&nearest, column->alias);
	}
	if (*name)
		error_set(err, RMT_ERR_ARGUMENT, "unknown field '%s'%s", name,
			  text_suggestion(&nearest, "see --help-query-gpu").text);
	else
		error_set(err, RMT_ERR_ARGUMENT, "a field's name is empty");
	return NULL;
}

enum rmt_status smi_choose_columns(struct smi_query *query, const struct smi_column *known,
				   const char *names, struct rmt_error *err)
{
	while (names) {
		char name[96];
		size_t length = strcspn(names, ",");
		text_format(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), names);
		const struct smi_column *column = find_column(known, text_trim(name), err);
		if (!column)
			return RMT_ERR_ARGUMENT;
		if (query->count == SMI_MAX_COLUMNS)
			return fail(err, RMT_ERR_ARGUMENT, "a query names at most %d fields",
				    SMI_MAX_COLUMNS);
		query->columns[query->count++] = column;
		names = names[length] ? names + length + 1 : NULL;
	}
	return RMT_OK;
}

/* With no quoting, a comma would shift the columns and a first '=' would run in a spreadsheet. */
static void print_text(const char *text, bool is_cell)
{
	if (is_cell && *text && strchr("=+-@\"", *text))
		printf("\\x%02x", (unsigned char)*text++);
	while (*text) {
		size_t length = is_cell && *text == ',' ? 0 : text_plain_length(text);
		if (length)
			fwrite(text, 1, length, stdout);
		else
			printf("\\x%02x", (unsigned char)*text);
		text += MAX(length, 1U);
	}
}

void smi_print_text(const char *text, enum rmt_gap gap)
{
	if (gap)
		fputs(smi_gap_words(gap), stdout);
	else
		print_text(text, false);
}

static void print_cell(const struct smi_query *query, const struct smi_column *column,
		       const struct rows *rows, struct row *row)
{
	struct smi_spelling value;
	smi_spell(column, rows, row, &value);
	if (value.gap) {
		const char *bare = smi_bare_gap_words(value.gap);
		bool is_bare = column->has_bare_gap && strcmp(bare, "N/A") == 0;
		fputs(is_bare ? bare : smi_gap_words(value.gap), stdout);
		return;
	}
	if (column->style == SMI_TEXT)
		print_text(value.text, true);
	else
		fputs(value.text, stdout);
	if (column->unit && !query->omits_units)
		printf(" %s", column->unit);
}

static void print_header(const struct smi_query *query)
{
	for (size_t i = 0; i < query->count; i++) {
		printf("%s%s", i ? ", " : "", query->columns[i]->name);
		if (query->columns[i]->unit)
			printf(" [%s]", query->columns[i]->unit);
	}
	putchar('\n');
}

static enum rmt_status emit_csv(struct invocation *call, struct rmt_error *err)
{
	struct smi_query *query = (struct smi_query *)call->front;
	const struct rows *rows = &call->rows;
	if (!query->omits_header && !call->report.started)
		print_header(query);
	for (size_t row = 0; row < rows->count; row++) {
		for (size_t i = 0; i < query->count; i++) {
			fputs(i ? ", " : "", stdout);
			print_cell(query, query->columns[i], rows, rows->items[row]);
		}
		putchar('\n');
	}
	return smi_flush(call, err);
}

enum rmt_status smi_begin_csv(struct invocation *call, struct smi_query *query,
			      const struct field *const *groups, struct rmt_error *err)
{
	query->front = *call->front;
	query->front.emit = emit_csv;
	call->front = &query->front;
	invocation_use_fields(call, groups);
	for (size_t i = 0; i < query->count; i++)
		if (query->columns[i]->field &&
		    invocation_add_column(call, query->columns[i]->field, err))
			return RMT_ERR_ARGUMENT;
	return RMT_OK;
}

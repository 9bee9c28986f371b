// SPDX-License-Identifier: MIT
/* The text exposition format, with names that `promtool check metrics` accepts. */
#include "runtime/report/prometheus.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/report/writer.h"

/* A metric with its help and type, which are written before its first series. */
struct report_family {
	const struct batch *batch;
	const size_t *twins; /* for each row */
	char name[METRIC_NAME_SIZE];
	const char *help;
	bool is_counter;
	bool started;
	bool has_labels; /* of the series being written */
};

static bool is_textual(const struct field *field)
{
	return field_holds_text(field) || field->type == FIELD_HANDLE;
}

/* A number with a unit is of use only as a value, even if it never changes. */
static bool is_info_label(const struct field *field)
{
	return field->role == ROLE_INFO && (is_textual(field) || field->unit == UNIT_NONE);
}

static bool has_own_family(const struct field *field)
{
	return field->role != ROLE_KEY && !is_info_label(field);
}

static bool is_counter(const struct field *field)
{
	return field->role == ROLE_COUNTER && !is_textual(field);
}

void metric_name(char name[METRIC_NAME_SIZE], const char *subject, const struct field *field)
{
	char stem[METRIC_NAME_SIZE];
	char *rest = NULL;
	text_copy(stem, MIN(sizeof(stem), field_stem_length(field) + 1), field->name);
	text_format(name, METRIC_NAME_SIZE, "rmtool_%s", subject);
	for (char *word = strtok_r(stem, "_", &rest); word; word = strtok_r(NULL, "_", &rest)) {
		bool repeats_subject = word == stem && *rest && !strcmp(word, subject);
		bool names_a_type = !strcmp(word, "counter") || !strcmp(word, "gauge");
		if (!repeats_subject && !names_a_type)
			text_append(name, METRIC_NAME_SIZE, "_%s", word);
	}
	text_append(name, METRIC_NAME_SIZE, "%s", units[field->unit].base_suffix);

	/* These endings are kept for counters, histograms and the descriptive series. */
	static const char *const reserved[] = { "_total", "_count", "_sum", "_bucket", "_info" };
	if (is_counter(field) && !text_ends_with(name, "_total"))
		text_append(name, METRIC_NAME_SIZE, "_total");
	for (size_t i = 0; !is_counter(field) && i < COUNT(reserved); i++)
		if (text_ends_with(name, reserved[i]))
			text_append(name, METRIC_NAME_SIZE, "_value");
}

void metric_put_label(FILE *out, const char *name, const char *text, size_t length)
{
	static const struct escaping escaping = {
		.specials = "\"\n",
		.replacements = { "\\\"", "\\n" },
		.doubles_backslash = true,
	};
	fprintf(out, "%s=\"", name);
	put_text_part(out, &escaping, text, length);
	fputc('"', out);
}

/* To Prometheus an empty label is no label. */
static void put_label(struct report_family *family, const char *name, const char *text,
		      size_t length)
{
	if (!*text)
		return;
	fputc(family->has_labels ? ',' : '{', family->batch->out);
	metric_put_label(family->batch->out, name, text, length);
	family->has_labels = true;
}

static const char *label_name(const struct rows *rows, const struct field *field)
{
	if (field->role != ROLE_KEY || strcmp(field->name, "index") != 0)
		return field->name;
	for (size_t i = 0; i < rows->field_count; i++)
		if (!strcmp(rows->fields[i]->name, "gpu"))
			return field->name;
	return "gpu";
}

static void put_field_label(struct report_family *family, const struct field *field,
			    const struct value *value)
{
	char buffer[NUMBER_SIZE];
	put_label(family, label_name(family->batch->rows, field), value_text(field, value, buffer),
		  SIZE_MAX);
}

static void start_family(struct report_family *family)
{
	static const struct escaping escaping = {
		.specials = "\n",
		.replacements = { "\\n" },
		.doubles_backslash = true,
	};
	FILE *out = family->batch->out;
	fprintf(out, "# HELP %s ", family->name);
	put_text(out, &escaping, family->help);
	fprintf(out, "\n# TYPE %s %s\n", family->name, family->is_counter ? "counter" : "gauge");
	family->started = true;
}

static void start_series(struct report_family *family, size_t row_index)
{
	const struct rows *rows = family->batch->rows;
	if (!family->started)
		start_family(family);
	fputs(family->name, family->batch->out);
	family->has_labels = false;
	for (size_t i = 0; i < rows->field_count; i++)
		if (rows->fields[i]->role == ROLE_KEY)
			put_field_label(family, rows->fields[i],
					&rows->items[row_index]->values[i]);
	if (family->twins[row_index])
		put_label(family, "duplicate", formatted("%zu", family->twins[row_index]).text,
			  SIZE_MAX);
}

static void end_series(struct report_family *family, const char *value)
{
	if (family->batch->report->simulated)
		put_label(family, "simulated", "true", SIZE_MAX);
	fprintf(family->batch->out, "%s %s\n", family->has_labels ? "}" : "", value);
}

const char *metric_value(char buffer[METRIC_VALUE_SIZE], const struct field *field, uint64_t number)
{
	const struct unit_spelling *unit = &units[field->unit];
	bool negative = field->type == FIELD_SIGNED && (int64_t)number < 0;
	uint64_t rest = negative ? -number : number;
	if (field->type == FIELD_BOOL)
		rest = rest != 0;
	char *start = buffer + METRIC_VALUE_SIZE;
	*--start = '\0';
	/* No unit has both decimals and a multiplier. */
	for (unsigned place = 0; place < unit->decimals; place++, rest /= 10)
		if (rest % 10 || *start)
			*--start = (char)('0' + rest % 10);
	if (*start)
		*--start = '.';
	/* Dividing 128 bits is slow, so it stops as soon as the rest fits in 64. */
	unsigned __int128 wide = (unsigned __int128)rest * unit->multiplier;
	for (; wide >> 64; wide /= 10)
		*--start = (char)('0' + wide % 10);
	rest = (uint64_t)wide;
	do
		*--start = (char)('0' + rest % 10);
	while (rest /= 10);
	if (negative)
		*--start = '-';
	return start;
}

static bool listed_before(const char *list, const char *name, size_t name_length)
{
	for (size_t length = 0; (length = list_next(&list, length)) && list < name;)
		if (length == name_length && !strncmp(list, name, length))
			return true;
	return false;
}

/* Text that changes becomes a label of a series that is 1; a list has a series for each name. */
static void put_series(struct report_family *family, size_t row_index, const struct field *field,
		       const struct value *value)
{
	char buffer[METRIC_VALUE_SIZE];
	if (field->type == FIELD_LIST) {
		const char *list = value_text(field, value, buffer);
		const char *name = list;
		for (size_t length = 0; (length = list_next(&name, length));) {
			if (listed_before(list, name, length))
				continue;
			start_series(family, row_index);
			put_label(family, field->name, name, length);
			end_series(family, "1");
		}
		return;
	}
	start_series(family, row_index);
	if (is_textual(field)) {
		put_field_label(family, field, value);
		end_series(family, "1");
	} else {
		end_series(family, metric_value(buffer, field, value->number));
	}
}

static void put_family(const struct batch *batch, const size_t *twins, size_t column)
{
	const struct field *field = column_field(batch, column);
	struct report_family family = {
		.batch = batch,
		.twins = twins,
		.help = field->help && *field->help ? field->help : field->name,
		.is_counter = is_counter(field),
	};
	metric_name(family.name, batch->report->subject, field);
	for (size_t i = 0; i < batch->rows->count; i++) {
		const struct value *value = column_value(batch, batch->rows->items[i], column);
		if (!value->gap)
			put_series(&family, i, field, value);
	}
}

static void put_info_family(const struct batch *batch, const size_t *twins)
{
	struct report_family family = {
		.batch = batch,
		.twins = twins,
		.help = "Always 1; the labels hold the description",
	};
	text_format(family.name, sizeof(family.name), "rmtool_%s_info", batch->report->subject);
	for (size_t i = 0; i < batch->rows->count; i++) {
		start_series(&family, i);
		for (size_t j = 0; j < batch->column_count; j++)
			if (is_info_label(column_field(batch, j)))
				put_field_label(&family, column_field(batch, j),
						column_value(batch, batch->rows->items[i], j));
		end_series(&family, "1");
	}
}

bool write_prometheus(const struct batch *batch)
{
	if (!batch->rows->count)
		return true;
	size_t *twins = calloc(batch->rows->count, sizeof(*twins));
	if (!twins)
		return false;
	for (size_t i = 0; i < batch->rows->count; i++)
		twins[i] = count_twins(batch, i, false);

	bool has_info = false;
	bool has_families = false;
	for (size_t i = 0; i < batch->column_count; i++) {
		has_info = has_info || is_info_label(column_field(batch, i));
		has_families = has_families || has_own_family(column_field(batch, i));
	}
	if (has_info || !has_families)
		put_info_family(batch, twins);
	for (size_t i = 0; i < batch->column_count; i++)
		if (has_own_family(column_field(batch, i)))
			put_family(batch, twins, i);
	free(twins);
	return true;
}

// SPDX-License-Identifier: MIT
/*
 * Writes the report that its arguments spell out, one step after another:
 *   format NAME | simulated | stream | vertical | field NAME TYPE UNIT ROLE | show INDEX
 *   row TIME | number NAME VALUE ORIGIN | text NAME VALUE | gap NAME REASON | write
 * Types, units, roles, origins and reasons are the numbers of their enumerations.
 */
#include <stdlib.h>
#include <string.h>

#include "runtime/report/report.h"

struct probe {
	char **words;
	struct field fields[REPORT_MAX_FIELDS];
	const struct field *field_list[REPORT_MAX_FIELDS];
	uint16_t columns[REPORT_MAX_FIELDS];
	struct rows rows;
	struct row *row;
	struct report report;
};

static const char *take_word(struct probe *probe)
{
	if (!*probe->words)
		abort();
	return *probe->words++;
}

static uint64_t take_number(struct probe *probe)
{
	return strtoull(take_word(probe), NULL, 10);
}

static void take_format(struct probe *probe)
{
	const char *name = take_word(probe);
	for (size_t i = 0; report_format_names[i]; i++)
		if (!strcmp(report_format_names[i], name))
			probe->report.format = (enum report_format)i;
}

static void take_field(struct probe *probe)
{
	struct field *field = &probe->fields[probe->rows.field_count];
	field->name = take_word(probe);
	field->help = "Help with a \\ and\na second line";
	field->type = (enum field_type)take_number(probe);
	field->unit = (enum field_unit)take_number(probe);
	field->role = (enum field_role)take_number(probe);
	probe->field_list[probe->rows.field_count++] = field;
}

static void take_value(struct probe *probe, const char *kind)
{
	const char *name = take_word(probe);
	if (!strcmp(kind, "text")) {
		row_set_text(&probe->rows, probe->row, name, take_word(probe));
	} else if (!strcmp(kind, "gap")) {
		row_set_gap(&probe->rows, probe->row, name, (enum rmt_gap)take_number(probe));
	} else {
		struct value *value = row_set(&probe->rows, probe->row, name, take_number(probe));
		value->origin = (uint16_t)take_number(probe);
	}
}

static bool write_rows(struct probe *probe)
{
	struct rmt_error err;
	enum rmt_status status = report_write(&probe->report, &probe->rows, &err);
	rows_clear(&probe->rows);
	if (status != RMT_OK)
		fprintf(stderr, "%s\n", err.message);
	return status == RMT_OK;
}

static bool take_step(struct probe *probe)
{
	const char *step = take_word(probe);
	if (!strcmp(step, "write"))
		return write_rows(probe);
	if (!strcmp(step, "format")) {
		take_format(probe);
	} else if (!strcmp(step, "simulated")) {
		probe->report.simulated = true;
	} else if (!strcmp(step, "stream")) {
		probe->report.stream = true;
	} else if (!strcmp(step, "vertical")) {
		probe->report.vertical = true;
	} else if (!strcmp(step, "field")) {
		take_field(probe);
	} else if (!strcmp(step, "show")) {
		probe->columns[probe->report.column_count++] = (uint16_t)take_number(probe);
	} else if (!strcmp(step, "row")) {
		probe->row = rows_add(&probe->rows);
		probe->row->time = (int64_t)take_number(probe);
	} else {
		take_value(probe, step);
	}
	return true;
}

int main(int argc, char **argv)
{
	static struct probe probe;
	probe.words = argv + 1;
	probe.rows.fields = probe.field_list;
	probe.report = (struct report){ .out = stdout, .subject = "gpu", .columns = probe.columns };
	while (probe.words < argv + argc)
		if (!take_step(&probe))
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

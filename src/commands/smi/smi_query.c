// SPDX-License-Identifier: MIT
#include "commands/smi/smi_query.h"

#include <string.h>

enum rmt_status smi_answer_query(struct invocation *call, const struct smi_query_kind *kind,
				 const char *names, struct rmt_error *err)
{
	const struct front *front = call->front;
	struct smi_format format;
	if (smi_parse_format(argument(call, &smi_format_option).text, &format, err))
		return RMT_ERR_ARGUMENT;
	struct smi_query query = { .omits_header = format.omits_header,
				   .omits_units = format.omits_units };
	if (smi_choose_columns(&query, kind->columns, names, err))
		return RMT_ERR_ARGUMENT;
	enum rmt_status status = smi_begin_csv(call, &query, kind->fields, err);
	if (!status)
		status = kind->answer(call, err);
	call->front = front;
	return status;
}

static const char *explanation_of(const struct smi_column *column,
				  const struct field *const *groups)
{
	if (column->style == SMI_TIMESTAMP)
		return "Local time of the query, as YYYY/MM/DD HH:MM:SS.mmm";
	if (column->style == SMI_REASON)
		return "Whether this reason holds the clocks down";
	for (; column->field && *groups; groups++)
		for (const struct field *field = *groups; field->name; field++)
			if (strcmp(field->name, column->field) == 0)
				return field->help;
	return "Accepted, but rmtool has no source for it";
}

/* Exporters take each quoted name after an empty line for a field. */
enum rmt_status smi_explain_query(struct invocation *call, const struct smi_query_kind *kind,
				  struct rmt_error *err)
{
	printf("The fields that --%s takes, with commas between them:\n", kind->name);
	for (const struct smi_column *column = kind->columns; column->name; column++) {
		printf("\n\"%s\"", column->name);
		if (column->alias)
			printf(" or \"%s\"", column->alias);
		printf("\n%s", explanation_of(column, kind->fields));
		if (column->unit)
			printf(" [%s]", column->unit);
		puts(".");
	}
	/* No value is printed, so none is said to be simulated. */
	call->report.started = true;
	return smi_flush(call, err);
}

// SPDX-License-Identifier: MIT
/* The --query-* requests, each of which prints chosen columns as CSV and has a --help-query-*. */
#pragma once

#include "commands/smi/smi.h"

struct smi_query_kind {
	const char *name; /* of its option */
	const struct smi_column *columns;
	const struct field *const *fields; /* from which the columns are printed */
	/* Adds rows, and calls invocation_emit() after each round. */
	enum rmt_status (*answer)(struct invocation *call, struct rmt_error *err);
};

/* Prints the columns that `names` chooses, in the shape that --format asks for. */
enum rmt_status smi_answer_query(struct invocation *call, const struct smi_query_kind *kind,
				 const char *names, struct rmt_error *err);
/* Lists the kind's columns, in the shape in which programs look for their names. */
enum rmt_status smi_explain_query(struct invocation *call, const struct smi_query_kind *kind,
				  struct rmt_error *err);

/* Defines smi_query_ID_request and smi_help_query_ID_request. */
#define SMI_QUERY(id, option_name, known, groups, answer, what)                                    \
	static const struct smi_query_kind id##_kind = { option_name, known, groups, answer };     \
	static const struct command_option id##_option = {                                         \
		.name = (option_name), TAKES_TEXT("A,B"), .selects = true, .help = (what)          \
	};                                                                                         \
	static enum rmt_status run_##id(struct invocation *call, struct rmt_error *err)            \
	{                                                                                          \
		return smi_answer_query(call, &id##_kind, argument(call, &id##_option).text, err); \
	}                                                                                          \
	static enum rmt_status explain_##id(struct invocation *call, struct rmt_error *err)        \
	{                                                                                          \
		return smi_explain_query(call, &id##_kind, err);                                   \
	}                                                                                          \
	const struct command smi_query_##id##_request = {                                          \
		.name = "smi",                                                                     \
		.options = OPTIONS(&id##_option, SMI_QUERY_OPTIONS),                               \
		.run = run_##id,                                                                   \
	};                                                                                         \
	const struct command smi_help_query_##id##_request = {                                     \
		.name = "smi",                                                                     \
		.options = OPTIONS(OPTION("help-" option_name, .selects = true,                    \
					  .help = "List the fields of that query"),                \
				   &smi_file_option),                                              \
		.run = explain_##id,                                                               \
	}

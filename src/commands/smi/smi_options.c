// SPDX-License-Identifier: MIT
#include "commands/smi/smi_options.h"

#include <string.h>

#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define DAY_SECONDS UINT64_C(86400)

const struct command_option smi_id_option = {
	.name = "id",
	.key = 'i',
	TAKES_TEXT("GPU"),
	.check = check_devices,
	.help = "Index, UUID, PCI address or serial number, or a comma list of them",
};

const struct command_option smi_file_option = {
	.name = "filename",
	.key = 'f',
	TAKES_TEXT("FILE"),
	.help = "Write the report to this file, replacing it",
};

const struct command_option smi_loop_option = {
	.name = "loop",
	.key = 'l',
	.type = OPTION_INTEGER,
	.value_name = "SECONDS",
	.implied = "5",
	.least = 1,
	.most = DAY_SECONDS,
	.help = "Repeat the report until Ctrl-C",
};

const struct command_option smi_loop_ms_option = {
	.name = "loop-ms",
	.short_name = "lms",
	.type = OPTION_INTEGER,
	.least = 1,
	.most = 1000 * DAY_SECONDS,
	.help = "The same in milliseconds",
};

const struct command_option smi_format_option = {
	.name = "format",
	TAKES_TEXT("csv[,noheader][,nounits]"),
	.help = "The shape of the rows",
};

int64_t smi_interval(const struct invocation *call)
{
	return (int64_t)argument(call, &smi_loop_option).number * SECOND +
	       (int64_t)argument(call, &smi_loop_ms_option).number * MILLISECOND;
}

enum rmt_status smi_parse_format(const char *text, struct smi_format *format, struct rmt_error *err)
{
	*format = (struct smi_format){ 0 };
	while (text) {
		char word[64];
		size_t length = strcspn(text, ",");
		text_format(word, sizeof(word), "%.*s", (int)MIN(length, sizeof(word)), text);
		const char *trimmed = text_trim(word);
		if (strcmp(trimmed, "csv") == 0)
			format->is_csv = true;
		else if (strcmp(trimmed, "noheader") == 0)
			format->omits_header = true;
		/* dmon's manual has the singular. */
		else if (text_lists_word("nounits nounit", trimmed))
			format->omits_units = true;
		else
			return fail(err, RMT_ERR_ARGUMENT,
				    "--format: '%s' is none of csv, noheader, nounits; rmtool gpu "
				    "info has other formats",
				    trimmed);
		text = text[length] ? text + length + 1 : NULL;
	}
	return RMT_OK;
}

enum rmt_status smi_answer_query(struct invocation *call, const struct command_option *option,
				 const struct smi_column *known, const struct field *const *groups,
				 enum rmt_status (*answer)(struct invocation *, struct rmt_error *),
				 struct rmt_error *err)
{
	const struct front *front = call->front;
	struct smi_format format;
	if (smi_parse_format(argument(call, &smi_format_option).text, &format, err))
		return RMT_ERR_ARGUMENT;
	struct smi_query query = { .omits_header = format.omits_header,
				   .omits_units = format.omits_units };
	if (smi_choose_columns(&query, known, argument(call, option).text, err))
		return RMT_ERR_ARGUMENT;
	enum rmt_status status = smi_begin_csv(call, &query, groups, err);
	if (!status)
		status = answer(call, err);
	call->front = front;
	return status;
}

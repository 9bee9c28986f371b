// SPDX-License-Identifier: MIT
#include "commands/smi/smi_options.h"

#include <string.h>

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

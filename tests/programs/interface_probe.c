// SPDX-License-Identifier: MIT
/* Prints what scripts rely on in the command table, as lines of "OWNER: WORD". */
#include "command/command.h"
#include "runtime/report/prometheus.h"

static void put_option(const char *command, const struct command_option *option)
{
	static const char *const values[] = {
		[OPTION_FLAG] = "",	 [OPTION_TEXT] = "=TEXT",     [OPTION_INTEGER] = "=INTEGER",
		[OPTION_SIZE] = "=SIZE", [OPTION_DURATION] = "=TIME",
	};
	if (option->type != OPTION_CHOICE)
		printf("options of %s: --%s%s\n", command, option->name, values[option->type]);
	for (size_t i = 0; option->type == OPTION_CHOICE && option->choices[i]; i++)
		printf("options of %s: --%s=%s\n", command, option->name, option->choices[i]);
	if (option->key)
		printf("options of %s: -%c/--%s\n", command, option->key, option->name);
	if (option->repeats)
		printf("options of %s: --%s...\n", command, option->name);
}

static void put_field(const char *command, const char *subject, const struct field *field)
{
	static const char *const types[] = {
		[FIELD_TEXT] = "text", [FIELD_UNSIGNED] = "uint", [FIELD_SIGNED] = "int",
		[FIELD_BOOL] = "bool", [FIELD_MASK] = "mask",	  [FIELD_HANDLE] = "handle",
		[FIELD_LIST] = "list",
	};
	char metric[METRIC_NAME_SIZE];
	printf("fields of %s: %s/%s\n", command, field->name, types[field->type]);
	if (field->role == ROLE_KEY) {
		printf("keys of %s: %s\n", command, field->name);
	} else if (subject && (field->role != ROLE_INFO || field->unit != UNIT_NONE)) {
		metric_name(metric, subject, field);
		printf("metrics of rows: %s\n", metric);
	}
}

static void put_command(const struct command *command)
{
	const char *name = command->name;
	const struct field *fields[REPORT_MAX_FIELDS];
	if (command->subject)
		printf("command %s: subject=%s\n", name, command->subject);
	if (command->result)
		printf("command %s: result=%s\n", name, command->result);
	/* As one word, since one more would break a script. */
	printf("command %s: required=", name);
	for (size_t i = 0; command->options && command->options[i]; i++)
		if (command->options[i]->required)
			printf("--%s", command->options[i]->name);
	putchar('\n');
	for (size_t i = 0; command->options && command->options[i]; i++)
		put_option(name, command->options[i]);
	for (size_t i = 0; command->requests && command->requests[i]; i++)
		for (size_t j = 0; command->requests[i]->options[j]; j++)
			put_option(name, command->requests[i]->options[j]);
	size_t count = command_fields(command, fields);
	for (size_t i = 0; i < count; i++)
		put_field(name, command->subject, fields[i]);
}

int main(void)
{
	for (const struct command *const *command = commands; *command; command++)
		if (!(*command)->is_hidden)
			put_command(*command);
	return fflush(stdout) != 0;
}

// SPDX-License-Identifier: MIT
/* Prints the command table as JSON, from which the build makes man pages and completions. */
#include "command/requests.h"
#include "programs/cli/help.h"
#include "runtime/report/writer.h"

static void put_member(char before, const char *name, const char *text)
{
	printf("%c\"%s\":", before, name);
	put_json_string(stdout, text ? text : "", SIZE_MAX);
}

static void put_flag(const char *name, bool is_set)
{
	printf(",\"%s\":%s", name, is_set ? "true" : "false");
}

static void put_option(const struct command_option *option)
{
	struct option_help help = help_of_option(option);
	put_member('{', "name", option->name);
	put_member(',', "key", option_short_name(option));
	put_member(',', "value", help.value);
	put_member(',', "help", help.text);
	put_flag("has_choices", option->type == OPTION_CHOICE);
	put_flag("required", option->required);
	put_flag("repeats", option->repeats);
	putchar('}');
}

static void put_members(const struct command *command)
{
	put_member('{', "name", command->name);
	put_member(',', "noun_summary", help_of_noun(command_noun(command)));
	put_member(',', "summary", command->summary);
	put_member(',', "details", command->details);
	put_member(',', "example", command->example);
	put_member(',', "operands", command->operands);
	put_flag("runs_a_program", command->runs_a_program);
	fputs(",\"options\":[", stdout);
	for (size_t i = 0; command->options && command->options[i]; i++) {
		fputs(i ? ",\n" : "\n", stdout);
		put_option(command->options[i]);
	}
	fputs("],\"fields\":[", stdout);
	const struct field *fields[REPORT_MAX_FIELDS];
	size_t count = command_fields(command, fields);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n" : "\n", stdout);
		put_member('{', "name", fields[i]->name);
		put_member(',', "help", fields[i]->help);
		putchar('}');
	}
	putchar(']');
}

static void put_command(const struct command *command)
{
	struct request_group group;
	const char *before = "\n";
	request_group_find(&group, command, NULL);
	put_members(command->requests ? &group.command : command);
	fputs(",\"subcommands\":[", stdout);
	for (size_t i = 0; command->requests && command->requests[i]; i++) {
		if (!request_starts_subcommand(command, command->requests[i]))
			continue;
		request_group_find(&group, command,
				   command_verb(command->requests[i], command->name));
		fputs(before, stdout);
		put_members(&group.command);
		putchar('}');
		before = ",\n";
	}
	fputs("]}", stdout);
}

int main(void)
{
	put_member('{', "version", RMTOOL_VERSION);
	const char *before = ",\"commands\":[\n";
	for (const struct command *const *command = commands; *command; command++) {
		if ((*command)->is_hidden)
			continue;
		fputs(before, stdout);
		put_command(*command);
		before = ",\n";
	}
	puts("]}");
	return fflush(stdout) != 0 || ferror(stdout);
}

// SPDX-License-Identifier: MIT
#include "programs/cli/help.h"

#include <string.h>

#include "command/options.h"
#include "command/requests.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	LEAST_LINE_WIDTH = 60,
	MOST_LINE_WIDTH = 100,
	COMMAND_WIDTH = 32,
	TERM_WIDTH = 34,
};

/* Continues a line that has reached `indent`. */
static void put_wrapped(FILE *out, const char *text, int indent)
{
	size_t width = terminal_width(out);
	width = width ? MIN(MAX(width, LEAST_LINE_WIDTH), MOST_LINE_WIDTH) : MOST_LINE_WIDTH;
	do {
		size_t length = text_line_length(text, width - indent);
		fprintf(out, "%.*s\n", (int)length, text);
		text += length + (text[length] == ' ');
		fprintf(out, "%*s", *text ? indent : 0, "");
	} while (*text);
}

static void put_term(FILE *out, const char *term, const char *text, int width)
{
	int column = fprintf(out, "  %s", term);
	if (column + 2 > width) {
		fputc('\n', out);
		column = 0;
	}
	fprintf(out, "%*s", width - column, "");
	put_wrapped(out, text, width);
}

const char *help_of_noun(const char *noun)
{
	static const struct {
		char noun[10], summary[60];
	} nouns[] = {
		{ "gpu", "Show the GPUs, their state and their links" },
		{ "nvlink", "Show the links between GPUs" },
		{ "mig", "Cut a GPU into MIG devices" },
		{ "sample", "Watch readings over time" },
		{ "engine", "Show engines, and schedule channels on them" },
		{ "mem", "Allocate, map, copy and measure memory" },
		{ "channel", "Make channels, and run work on them" },
		{ "pushbuf", "Assemble and disassemble pushbuffers" },
		{ "context", "Show address spaces" },
		{ "nv2080", "Send raw controls, and wait for events" },
		{ "resserve", "Manage holders and reservations, and move CUDA processes" },
		{ "resman", "Show the Resource Manager's clients, handles and heap" },
		{ "vram", "Use GPU memory as a disk" },
		{ "xid", "List and explain the driver's errors" },
		{ "gsp", "Look at the GSP firmware" },
		{ "vgpu", "Show how GPUs are shared with virtual machines" },
		{ "process", "Show who is using the GPUs" },
		{ "cudasw", "List the objects inside CUDA programs" },
		{ "fleet", "Survey many hosts through Prometheus" },
		{ "policy", "Check and run rules for reservations and channels" },
		{ "sim", "Work without a GPU, on a simulated driver" },
	};
	for (size_t i = 0; i < COUNT(nouns); i++)
		if (strcmp(noun, nouns[i].noun) == 0)
			return nouns[i].summary;
	return NULL;
}

static bool is_listed(const char *list, const char *name)
{
	size_t length = strlen(name);
	for (const char *at = list; (at = strstr(at, name)); at += length)
		if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
			return true;
	return false;
}

/* Each task lists commands and whole nouns. A command is shown under the first that has it. */
static const struct task_help {
	const char *heading, *commands;
} tasks[] = {
	{ "Every day", "overview,top,health,gpu list,gpu info,process list,sample all,smi" },
	{ "Set up a node", "gpu set,gpu reset,mig" },
	{ "Watch and measure", "gpu,nvlink,sample,energy,profile,cudasw" },
	{ "Diagnose", "xid,gsp,vgpu,selftest,record" },
	{ "Run a fleet", "serve,fleet" },
	{ "Use video memory as a disk", "vram" },
	{ "Reserve GPUs and move work", "resserve,policy" },
	{ "Drive a GPU by hand", "engine,mem,channel,pushbuf,context,nv2080,resman,script" },
	{ "Work without a GPU", "sim" },
};

static const struct task_help *task_of(const struct command *command)
{
	const char *noun = command_noun(command);
	for (size_t i = 0; i < COUNT(tasks); i++)
		if (is_listed(tasks[i].commands, command->name) ||
		    is_listed(tasks[i].commands, noun))
			return &tasks[i];
	return NULL;
}

/* Lists the commands of one task, or those of one noun. The other argument is NULL. */
static void put_commands(FILE *out, const struct task_help *task, const char *noun)
{
	fprintf(out, "\n%s:\n", task ? task->heading : "Commands");
	for (const struct command *const *command = commands; *command; command++)
		if (!(*command)->is_hidden &&
		    (task ? task_of(*command) == task : command_verb(*command, noun) != NULL))
			put_term(out, (*command)->name, (*command)->summary, COMMAND_WIDTH);
}

void help_list_commands(FILE *out, const char *noun)
{
	const char *summary =
		noun ? help_of_noun(noun)
		     : "rmtool reads and drives NVIDIA GPUs straight through the kernel driver";
	if (summary)
		fprintf(out, "%s.\n\n", summary);
	fprintf(out, "Usage: rmtool %s VERB [options]\n", noun ? noun : "NOUN");
	if (noun)
		put_commands(out, NULL, noun);
	for (size_t i = 0; !noun && i < COUNT(tasks); i++)
		put_commands(out, &tasks[i], NULL);
	fputs("\nAdd --help to a command for its options and fields.\n", out);
	if (noun)
		return;
	fputs("With no GPU at hand, try: rmtool sim run -- rmtool sample all\n\n", out);
	put_wrapped(out,
		    "Exit status: 0 success, 2 bad argument, 3 not supported, 4 no permission, "
		    "6 not found, 9 no driver, 15 a GPU is lost or hung, 1 any other failure.",
		    0);
}

struct option_help help_of_option(const struct command_option *option)
{
	static const char *const value_names[] = {
		[OPTION_TEXT] = "TEXT",
		[OPTION_INTEGER] = "N",
		[OPTION_SIZE] = "SIZE",
		[OPTION_DURATION] = "TIME",
	};
	struct option_help help = { 0 };
	if (option->type == OPTION_CHOICE)
		option_list_choices(option, "|", help.value, sizeof(help.value));
	else if (option->type != OPTION_FLAG)
		text_copy(help.value, sizeof(help.value),
			  option->value_name ? option->value_name : value_names[option->type]);
	text_format(help.text, sizeof(help.text), "%s%s%s", option->help,
		    option->required ? " (required)" : "", option->repeats ? " (may repeat)" : "");
	if (option->initial)
		text_append(help.text, sizeof(help.text), " (default: %s)", option->initial);
	if (option->implied)
		text_append(help.text, sizeof(help.text), " (with no value: %s)", option->implied);
	return help;
}

static void describe_option(FILE *out, const struct command_option *option)
{
	struct option_help help = help_of_option(option);
	char term[160] = "    ";
	if (*option_short_name(option))
		text_format(term, sizeof(term), "-%s, ", option_short_name(option));
	text_append(term, sizeof(term), "--%s%s%s", option->name, *help.value ? "=" : "",
		    help.value);
	put_term(out, term, help.text, TERM_WIDTH);
}

static void describe_fields(FILE *out, const struct command *command)
{
	const struct field *fields[REPORT_MAX_FIELDS];
	size_t count = command_fields(command, fields);
	char others[4096] = "";
	if (count)
		fputs("\nFields:\n", out);
	for (size_t i = 0; i < count; i++) {
		if (command->columns && !is_listed(command->columns, fields[i]->name))
			text_append(others, sizeof(others), "%s%s", *others ? ", " : "",
				    fields[i]->name);
		else if (fields[i]->help)
			put_term(out, fields[i]->name, fields[i]->help, TERM_WIDTH);
	}
	if (*others) {
		fputs("\n--fields also takes:\n  ", out);
		put_wrapped(out, others, 2);
	}
}

static void list_subcommands(FILE *out, const struct command *command)
{
	fputs("\nSubcommands, each with its own --help:\n", out);
	for (const struct command *const *request = command->requests; *request; request++)
		if (request_starts_subcommand(command, *request))
			put_term(out, command_verb(*request, command->name), (*request)->summary,
				 TERM_WIDTH);
}

void help_describe_command(FILE *out, const struct command *command)
{
	fprintf(out, "Usage: rmtool %s%s%s%s\n\n", command->name,
		command->options ? " [options]" : "", command->operands ? " " : "",
		command->operands ? command->operands : "");
	put_wrapped(out, formatted("%s.", command->summary).text, 0);
	if (command->details)
		put_wrapped(out, command->details, 0);
	if (command->options)
		fputs("\nOptions:\n", out);
	for (size_t i = 0; command->options && command->options[i]; i++)
		describe_option(out, command->options[i]);
	if (command->requests)
		list_subcommands(out, command);
	describe_fields(out, command);
	fprintf(out, "\nExample:\n  %s\n", command->example);
}

void help_describe_requests(FILE *out, const struct command *command, const char *word)
{
	struct request_group group;
	request_group_find(&group, command, word);
	help_describe_command(out, &group.command);
}

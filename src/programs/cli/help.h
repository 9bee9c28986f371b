// SPDX-License-Identifier: MIT
#pragma once

#include "command/command.h"

/* Returns what a noun that has verbs is about, or NULL for any other word. */
const char *help_of_noun(const char *noun);

struct option_help {
	char value[128]; /* such as FILE, or choices between bars; empty for a flag */
	char text[320];
};

struct option_help help_of_option(const struct command_option *option);

/* Lists the commands of one noun, or of all if that is NULL. */
void help_list_commands(FILE *out, const char *noun);
void help_describe_command(FILE *out, const struct command *command);
/* Describes a command that has `requests`, or the subcommand that `word` names if it names one. */
void help_describe_requests(FILE *out, const struct command *command, const char *word);

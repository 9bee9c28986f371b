// SPDX-License-Identifier: MIT
#include "command/table.h"

#define LIST_COMMAND(name) &name##_command,
const struct command *const commands[] = { ALL_COMMANDS(LIST_COMMAND) NULL };

const struct command *command_named(const char *name)
{
	const struct command *const *command = commands;
	while (*command && strcmp((*command)->name, name) != 0)
		command++;
	return *command;
}

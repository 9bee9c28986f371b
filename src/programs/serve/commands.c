// SPDX-License-Identifier: MIT
/* The server's own list of commands, which the linker takes instead of that in command/table.c. */
#include "command/table.h"

#define LIST_COMMAND(name) &name##_command,
#define LEAVE_OUT(name)
const struct command *const commands[] = { COMMANDS(LIST_COMMAND, LEAVE_OUT) NULL };

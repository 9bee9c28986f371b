// SPDX-License-Identifier: MIT
#include "command/table.h"

#define LIST_COMMAND(name) &name##_command,
const struct command *const commands[] = { ALL_COMMANDS(LIST_COMMAND) NULL };

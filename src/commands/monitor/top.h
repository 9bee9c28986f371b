// SPDX-License-Identifier: MIT
/* rmtool-top reads its arguments by the same table entry. */
#pragma once

#include "command/command.h"

extern const struct command_option refresh_option, ascii_option;

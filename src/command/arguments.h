// SPDX-License-Identifier: MIT
/* From the words of a command line to an invocation. */
#pragma once

#include "command/invocation.h"

struct command_line {
	enum {
		REQUEST_RUN,
		REQUEST_HELP,
		REQUEST_VERSION
	} kind;
	const char *noun; /* NULL for help on the whole program */
	const struct command *command; /* NULL for help on a noun */
};

/*
 * `words` end in NULL, and `operands` has room for as many. The invocation is ready to run if the
 * request says so.
 */
enum rmt_status arguments_parse(char **words, char **operands, const struct front *front,
				struct command_line *request, struct invocation *call,
				struct rmt_error *err);

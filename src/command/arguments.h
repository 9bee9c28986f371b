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
	const char *subcommand; /* the word after a command that has `requests`, or NULL */
};

/*
 * Parses `words`, which end in NULL; `operands` needs room for as many. If `request` then says
 * REQUEST_RUN, `call` is ready for invocation_run().
 */
enum rmt_status arguments_parse(char **words, char **operands, const struct front *front,
				struct command_line *request, struct invocation *call,
				struct rmt_error *err);

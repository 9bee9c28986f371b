// SPDX-License-Identifier: MIT
/*
 * A command with `requests` does one of them, as `smi` does. Each request is a command with its own
 * options and handler. It is named as its parent ("smi"), or as a subcommand of it ("smi dmon").
 * Among the requests of one name, an option that `selects` chooses; the one that has no such option
 * is the default. The first request of a subcommand gives its summary, details and example.
 */
#pragma once

#include "command/command.h"

enum {
	GROUP_MAX_OPTIONS = 96
};

/* The requests of one name, seen as one command. */
struct request_group {
	struct command command; /* has `requests` only if it is not a subcommand */
	const struct command_option *options[GROUP_MAX_OPTIONS + 1]; /* those that select first */
};

/* Gives the subcommand that `word` names. If it is NULL or names none, gives the command itself. */
void request_group_find(struct request_group *group, const struct command *command,
			const char *word);
/* Whether `request` is the first of one of the command's subcommands. */
bool request_starts_subcommand(const struct command *command, const struct command *request);

/* Gives what follows the dash of an option's short form, or "". It lasts until the block ends. */
#define option_short_name(option) \
	((option)->short_name ? (option)->short_name : (const char[]){ (option)->key, '\0' })

// SPDX-License-Identifier: MIT
/* A command is data. Parsing, help and every other front end read the same entry. */
#pragma once

#include <string.h>

#include "runtime/holder/reach.h"
#include "runtime/report/report.h"

enum option_type {
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_INTEGER,
	OPTION_SIZE,
	OPTION_DURATION,
	OPTION_CHOICE, /* its number is the position among the choices */
};

struct command_option {
	const char *name;
	char key; /* the short form's letter, or 0 */
	enum option_type type;
	const char
		*short_name; /* a short form of several letters, as "lgc" for -lgc; only in smi */
	const char *value_name; /* for help; choices list themselves */
	const char *help;
	const char *initial; /* the value if none is given, or NULL */
	const char *implied; /* the value if the option stands without one; only in smi */
	const char *const *choices; /* ends in NULL */
	uint64_t least, most; /* `most` is 0 for no limit */
	bool required, repeats;
	bool joins; /* given again, it adds to its comma list; a command has at most one such */
	bool selects; /* giving it chooses its request among the `requests` of a command */
	bool is_local; /* never taken from the network, even by a remote command */
	/* Checks the syntax of a text value, without looking at the machine. May be NULL. */
	enum rmt_status (*check)(const char *text, struct rmt_error *err);
};

struct invocation;
struct session;

/*
 * Whether `rmtool serve` offers a command. One that takes a file, runs a program, or gives access
 * to raw controls, pushbuffers or the contents of memory never is.
 */
enum remote_use {
	REMOTE_NEVER,
	REMOTE_READ,
	REMOTE_CHANGE, /* needs the write token, and is logged */
};

enum {
	COMMAND_MAX_OPTIONS = 24
};

struct command {
	const char *name; /* a noun, and a verb of up to two words if it has one: "gpu list" */
	const char *summary;
	const char *details; /* may be NULL */
	const char *example;
	const struct command_option *const *options; /* ends in NULL */
	const char *operands; /* for help, as in "FILE"; NULL if it takes none */
	size_t least_operands, most_operands;
	bool runs_a_program; /* then the first operand ends the options */
	bool takes_raw_words; /* `run` parses them itself, in the syntax of another tool */
	/* The commands among which those words choose, ending in NULL; see requests.h. Or NULL. */
	const struct command *const *requests;

	const char *subject; /* names its metrics; NULL if it prints no rows */
	const struct field *const *fields; /* arrays that each end in a NULL name; ends in NULL */
	const char
		*columns; /* those shown without --fields; NULL for all that are not on request */
	const char *table_columns; /* replaces `columns` in the table format, or NULL */
	bool vertical;
	bool streams;
	enum remote_use remote;
	bool is_hidden; /* only rmtool itself runs it */
	const char *result; /* the field that a script can keep in a variable, or NULL */

	/* The handler. It returns a failure of the whole command, and complain()s of one GPU. */
	enum rmt_status (*run)(struct invocation *call, struct rmt_error *err);
	/* The part that `run` forwards to holders, or NULL. */
	enum rmt_status (*in_holder)(struct session *session, struct rmt_error *err);
	enum reach reach;
};

/* In a struct command_option: the members that a text option and a choice each need. */
#define TAKES_TEXT(value) .type = OPTION_TEXT, .value_name = (value)
#define TAKES_CHOICE(list) .type = OPTION_CHOICE, .choices = (list)
/* These two declare an option in place, for a handler that reads it with argument_named(). */
#define OPTION(option_name, ...) \
	(&(const struct command_option){ .name = (option_name), __VA_ARGS__ })
#define TEXT_OPTION(name, value, ...) OPTION(name, TAKES_TEXT(value), __VA_ARGS__)
#define OPTIONS(...) ((const struct command_option *const[]){ __VA_ARGS__, NULL })
#define FIELD_GROUPS(...) ((const struct field *const[]){ __VA_ARGS__, NULL })

/* Every command, in the order of the help. The list ends in NULL. */
extern const struct command *const commands[];

enum {
	COMMAND_NAME_SIZE = 48
};
/* Returns the command of that name, or NULL. */
const struct command *command_named(const char *name);
/* Returns the command's verb, which is "" if it has none, or NULL if its noun is not `noun`. */
const char *command_verb(const struct command *command, const char *noun);
/* Gives the first word of the command's name, which lasts until the calling function returns. */
#define command_noun(command) strndupa((command)->name, strcspn((command)->name, " "))
/* Stores the command's fields in order, and returns how many there are. */
size_t command_fields(const struct command *command, const struct field *out[REPORT_MAX_FIELDS]);
/* Returns the command's option of that name, or NULL. */
const struct command_option *command_option_named(const struct command *command, const char *name);
/* Whether a caller on the network may give this option to the command. */
bool option_is_remote(const struct command *command, const struct command_option *option);

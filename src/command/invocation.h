// SPDX-License-Identifier: MIT
/* One run of a command: its checked arguments in, its rows and complaints out. */
#pragma once

#include "command/options.h"
#include "runtime/worker/caller.h"

struct argument {
	bool given;
	const char *text; /* NULL if it has no value, not even an initial one */
	uint64_t number; /* 1 for a flag that is given */
};

/* What a front end does with the results. */
struct front {
	/* Writes the rows so far. To end a stream quietly, it sets `is_closed` and succeeds. */
	enum rmt_status (*emit)(struct invocation *call, struct rmt_error *err);
	/* Shows a remark or an error message. */
	void (*say)(const char *line);
	/* Shows a progress line in place of the one before. An empty line removes it. */
	void (*show_progress)(const char *line);
};

struct invocation {
	const struct command *command;
	const struct front *front;
	struct argument arguments[COMMAND_MAX_OPTIONS]; /* in the order of its options */
	char joined[256]; /* the values of an option that `joins` */
	char **words; /* all that followed the command's name, ending in NULL */
	char **operands;
	size_t operand_count;

	const struct field *fields[REPORT_MAX_FIELDS];
	uint16_t columns[REPORT_MAX_FIELDS];
	struct report report;
	struct rows rows;
	bool is_closed; /* nobody reads the stream any more */
	struct caller caller; /* the common options as typed values, and the worst complaint */
	int program_status; /* of a program that it ran or stands in for; unless 0, the exit status
			     */
};

/* Prepares a run of the command. A front end then gives each option, and finishes. */
void invocation_begin(struct invocation *call, const struct command *command,
		      const struct front *front);
/* Checks and stores the value of one option. `text` must outlive the invocation. */
enum rmt_status invocation_give(struct invocation *call, const struct command_option *option,
				const char *text, struct rmt_error *err);
/* Applies defaults, checks required options and operands, and chooses the columns. */
enum rmt_status invocation_finish(struct invocation *call, struct rmt_error *err);
/* Runs the command, and emits the rows that it leaves. */
enum rmt_status invocation_run(struct invocation *call, struct rmt_error *err);

/* These three are for a command that `takes_raw_words`, once it has parsed them. */

/* Starts to log driver calls if --trace is given. */
enum rmt_status invocation_start_tracing(const struct invocation *call, struct rmt_error *err);
/* Gives the rows these fields, which are grouped as in struct command. */
void invocation_use_fields(struct invocation *call, const struct field *const *groups);
/* Adds the field of that name to those that will be written. */
enum rmt_status invocation_add_column(struct invocation *call, const char *name,
				      struct rmt_error *err);

/* Returns an option's value. An option that the command lacks counts as not given. */
struct argument argument(const struct invocation *call, const struct command_option *option);
/* As argument(), by the long name. tests/project/test_field_names.py catches a misspelt one. */
struct argument argument_named(const struct invocation *call, const char *name);
/* Whether the field will be written, and so is worth reading. */
bool invocation_wants(const struct invocation *call, const char *field);
/* Whether any field of a table will be written. The table ends in a NULL name. */
bool invocation_wants_any(const struct invocation *call, const struct field *fields);
/* Drops a column that has no meaning on this machine, unless --fields named it. */
void invocation_hide(struct invocation *call, const char *field);
/* Hands a stream's rows to the front end, and clears them. */
enum rmt_status invocation_emit(struct invocation *call, struct rmt_error *err);

/* Says what failed and sets the exit status, but lets the command go on. `gpu` may be NULL. */
static inline void complain(struct invocation *call, const struct gpu *gpu,
			    const struct rmt_error *error)
{
	caller_complain(&call->caller, gpu, error);
}

/* Says a line to the user, with no effect on the exit status. `gpu` may be NULL. */
static inline void remark(struct invocation *call, const struct gpu *gpu, const char *text)
{
	caller_remark(&call->caller, gpu, text);
}

/* As remark() about no GPU, with a format. */
__attribute__((format(printf, 2, 3))) void remarkf(struct invocation *call, const char *format,
						   ...);

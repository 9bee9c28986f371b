// SPDX-License-Identifier: MIT
/* A file of commands, checked as a whole and then run on holders of its own. */
#include <ctype.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "command/arguments.h"
#include "command/table.h"
#include "lib/base/files_in_use.h"
#include "lib/base/input_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/client.h"
#include "runtime/worker/wakeup.h"

#define MAX_SCRIPT (16 * MIB)
#define SPACES " \t"

enum {
	MAX_WORDS = 64,
	MAX_LINE = 16384,
	VALUE_SIZE = 24,
};

struct script {
	const struct front *outer;
	struct front front;
	bool is_rehearsal, has_commands;
	bool may_fail; /* the current line starts with "try" */
	void *variables; /* a tree of tsearch() */
	char result[VALUE_SIZE]; /* of the last command */
};

struct variable {
	char *name;
	char value[VALUE_SIZE];
};

struct line {
	char text[2 * MAX_LINE];
	size_t length;
	char *words[MAX_WORDS + 1];
	size_t count;
};

static int by_name(const void *left, const void *right)
{
	const struct variable *a = left;
	const struct variable *b = right;
	return strcmp(a->name, b->name);
}

static struct variable *variable_named(struct script *script, char *name)
{
	struct variable **found = tfind(&(struct variable){ name }, &script->variables, by_name);
	return found ? *found : NULL;
}

static enum rmt_status define(struct script *script, char *name, struct rmt_error *err)
{
	struct variable *variable = variable_named(script, name);
	size_t name_size = strlen(name) + 1;
	if (!variable && (variable = malloc(sizeof(*variable) + name_size)))
		variable->name = memcpy(variable + 1, name, name_size);
	if (!variable || !tsearch(variable, &script->variables, by_name)) {
		free(variable);
		return fail_no_memory(err);
	}
	text_copy(variable->value, sizeof(variable->value), script->result);
	return RMT_OK;
}

static size_t name_length(const char *text)
{
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return isdigit((unsigned char)*text) ? 0 : length;
}

static enum rmt_status append(struct line *line, const char *text, size_t length,
			      struct rmt_error *err)
{
	if (length >= sizeof(line->text) - line->length)
		return fail(err, RMT_ERR_ARGUMENT, "the line is too long");
	memcpy(line->text + line->length, text, length);
	line->length += length;
	return RMT_OK;
}

/* Takes $name or ${name}, and moves `*next` past it. */
static enum rmt_status expand(struct script *script, const char **next, struct line *line,
			      struct rmt_error *err)
{
	bool has_braces = (*next)[1] == '{';
	const char *start = *next + 1 + has_braces;
	size_t length = name_length(start);
	char name[MAX_LINE];
	text_format(name, sizeof(name), "%.*s", (int)length, start);
	const struct variable *variable = variable_named(script, name);
	if (!variable || (has_braces && start[length] != '}'))
		return fail(err, RMT_ERR_ARGUMENT,
			    "$%.60s is not set; an earlier line sets it with: %.60s = COMMAND",
			    name, length ? name : "NAME");
	*next = start + length + has_braces;
	return append(line, variable->value, strlen(variable->value), err);
}

/* As a shell would: quotes group, only double ones expand, and # starts a comment. */
static enum rmt_status split(struct script *script, const char *next, struct line *line,
			     struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	while (!status && *(next += strspn(next, SPACES)) && *next != '#') {
		char quote = '\0';
		if (line->count == MAX_WORDS)
			return fail(err, RMT_ERR_ARGUMENT, "a line has at most %d words",
				    MAX_WORDS);
		line->words[line->count++] = line->text + line->length;
		while (!status && *next && (quote || !strchr(SPACES, *next))) {
			if (quote ? *next == quote : *next == '"' || *next == '\'')
				quote = (char)(quote ^ *next++);
			else if (*next == '$' && quote != '\'')
				status = expand(script, &next, line, err);
			else
				status = append(line, next++, 1, err);
		}
		if (!status && quote)
			return fail(err, RMT_ERR_ARGUMENT, "a quote is not closed");
		if (!status)
			status = append(line, "", 1, err);
	}
	line->words[line->count] = NULL;
	return status;
}

static struct script *script_of(const struct front *front)
{
	return (struct script *)((char *)front - offsetof(struct script, front));
}

static enum rmt_status emit_and_keep(struct invocation *call, struct rmt_error *err)
{
	struct script *script = script_of(call->front);
	const char *name = call->command->result;
	for (size_t i = 0; name && call->rows.count && i < call->rows.field_count; i++)
		if (strcmp(call->fields[i]->name, name) == 0)
			text_format(script->result, sizeof(script->result),
				    call->fields[i]->type == FIELD_HANDLE ? "0x%" PRIx64
									  : "%" PRIu64,
				    call->rows.items[0]->values[i].number);
	return script->outer->emit(call, err);
}

static enum rmt_status run_words(struct script *script, char **words, bool needs_result,
				 struct rmt_error *err)
{
	script->may_fail = !needs_result && strcmp(*words, "try") == 0;
	script->has_commands = true;
	words += script->may_fail;
	char *operands[MAX_WORDS + 1];
	struct command_line request;
	struct invocation call;
	words += *words && strcmp(*words, "rmtool") == 0;
	enum rmt_status status =
		arguments_parse(words, operands, &script->front, &request, &call, err);
	if (status)
		return status;
	const struct command *command = request.command;
	if (request.kind != REQUEST_RUN || command->runs_a_program || command->takes_raw_words ||
	    command->is_hidden || command == &script_command || command == &sim_fault_command)
		return fail(err, RMT_ERR_ARGUMENT, "that cannot be done in a script");
	if (needs_result && !command->result)
		return fail(err, RMT_ERR_ARGUMENT, "%s gives no handle or number to keep",
			    command->name);
	/* Any option that takes a handle or a number takes this one. */
	text_copy(script->result, sizeof(script->result), "1");
	status = script->is_rehearsal ? RMT_OK : invocation_run(&call, err);
	wakeup_end_stream();
	if (!status && call.caller.worst)
		return fail(err, never_ok(call.caller.worst), "%s failed", command->name);
	return status;
}

static enum rmt_status run_line(struct script *script, const char *text, struct rmt_error *err)
{
	struct line line;
	char name[MAX_LINE] = "";
	line.length = line.count = 0;
	script->may_fail = false;
	text += strspn(text, SPACES);
	size_t length = name_length(text);
	const char *after = text + length + strspn(text + length, SPACES);
	if (length && *after == '=') {
		text_format(name, sizeof(name), "%.*s", (int)length, text);
		text = after + 1;
	}
	enum rmt_status status = split(script, text, &line, err);
	if (!status && (line.count || *name))
		status = run_words(script, line.words, *name, err);
	return status || !*name ? status : define(script, name, err);
}

static enum rmt_status run_lines(struct script *script, const char *path, const char *text,
				 struct rmt_error *err)
{
	char *copy = strdup(text);
	char *rest = copy;
	enum rmt_status status = copy ? RMT_OK : fail_no_memory(err);
	for (size_t number = 1; !status && *rest; number++) {
		char *line = text_take_line(&rest);
		text_plain_spaces(line);
		status = strlen(line) < MAX_LINE ? run_line(script, line, err)
						 : fail(err, RMT_ERR_ARGUMENT,
							"a line has under %d bytes", MAX_LINE);
		if (!status)
			continue;
		error_set(err, status, "%.100s:%zu: %s", path, number, err->message);
		if (script->may_fail && !script->is_rehearsal) {
			script->outer->say(err->message);
			status = RMT_OK;
		}
	}
	free(copy);
	return status;
}

static enum rmt_status run_script(struct invocation *call, struct rmt_error *err)
{
	const char *path = call->operands[0];
	struct script script = { call->front, *call->front, .is_rehearsal = true };
	char *text = NULL;
	script.front.emit = emit_and_keep;
	enum rmt_status status = input_load_text(path, MAX_SCRIPT, &text, err);
	if (status)
		return status;
	file_reserve(path);
	status = run_lines(&script, path, text, err);
	if (!status && !script.has_commands)
		status = fail(err, RMT_ERR_ARGUMENT, "%.250s has no command in it", path);
	if (!status) {
		script.is_rehearsal = false;
		holders_make_private();
		status = run_lines(&script, path, text, err);
		/* Its holders would also end by themselves, but only after we have. */
		holders_stop(&(struct caller){ .limits = DEFAULT_LIMITS, .say = call->caller.say });
	}
	tdestroy(script.variables, free);
	free(text);
	return status;
}

const struct command script_command = {
	.name = "script",
	.summary = "Run a file of commands, and free all that they made",
	.details =
		"Each line is a command. NAME = COMMAND keeps the handle, address, channel or id "
		"that it prints, for use as $NAME. Every line is checked before any runs, and "
		"the first failure ends the script, unless its line starts with try. It does not "
		"see objects made outside it. The file has at most 16 MiB.",
	.example = "rmtool script steps.txt",
	.operands = "FILE",
	.least_operands = 1,
	.most_operands = 1,
	.run = run_script,
};

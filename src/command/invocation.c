// SPDX-License-Identifier: MIT
#include "command/invocation.h"

#include <assert.h>
#include <string.h>

#include "command/change_rows.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/worker/calls.h"

const struct command *command_named(const char *name)
{
	const struct command *const *command = commands;
	while (*command && strcmp((*command)->name, name) != 0)
		command++;
	return *command;
}

const char *command_verb(const struct command *command, const char *noun)
{
	size_t length = strcspn(command->name, " ");
	if (strlen(noun) != length || strncmp(command->name, noun, length) != 0)
		return NULL;
	return command->name + length + (command->name[length] == ' ');
}

static size_t list_fields(const struct field *const *groups,
			  const struct field *out[REPORT_MAX_FIELDS])
{
	size_t count = 0;
	for (const struct field *const *group = groups; group && *group; group++) {
		for (const struct field *field = *group; field->name; field++) {
			assert(count < REPORT_MAX_FIELDS);
			out[count++] = field;
		}
	}
	return count;
}

size_t command_fields(const struct command *command, const struct field *out[REPORT_MAX_FIELDS])
{
	return list_fields(command->fields, out);
}

void invocation_begin(struct invocation *call, const struct command *command,
		      const struct front *front)
{
	*call = (struct invocation){ .command = command,
				     .front = front,
				     .caller.say = front ? front->say : NULL };
	call->rows.fields = call->fields;
	call->rows.field_count = command_fields(command, call->fields);
	call->report.subject = command->subject;
	call->report.columns = call->columns;
}

static int position_of(const struct command *command, const struct command_option *option)
{
	for (int i = 0; command->options && command->options[i]; i++)
		if (command->options[i] == option)
			return i;
	return -1;
}

struct argument argument(const struct invocation *call, const struct command_option *option)
{
	int position = position_of(call->command, option);
	return position < 0 ? (struct argument){ 0 } : call->arguments[position];
}

const struct command_option *command_option_named(const struct command *command, const char *name)
{
	for (size_t i = 0; command->options && command->options[i]; i++)
		if (strcmp(command->options[i]->name, name) == 0)
			return command->options[i];
	return NULL;
}

bool option_is_remote(const struct command *command, const struct command_option *option)
{
	/* A remote call takes one sample, and its transport chooses the format. */
	bool paces_a_stream = option == &interval_option || option == &count_option;
	bool names_a_file = option->value_name && strstr(option->value_name, "FILE");
	return command->remote && !option->is_local && !option->repeats && !paces_a_stream &&
	       !names_a_file && option != &format_option && option != &trace_option;
}

struct argument argument_named(const struct invocation *call, const char *name)
{
	return argument(call, command_option_named(call->command, name));
}

static void update_caller(struct invocation *call)
{
	struct caller *caller = &call->caller;
	caller->devices = argument(call, &device_option).text;
	if (!caller->devices)
		caller->devices = argument(call, &change_device_option).text;
	caller->wants_hidden_gpus = argument(call, &all_option).given;
	caller->wakes = argument(call, &wake_option).given;
	caller->allows_untested_driver = argument(call, &untested_driver_option).given;

	caller->skips_remake |= argument_named(call, "dry-run").given;
	caller->sources = argument(call, &source_option).number;
	caller->has_own_deadline = argument(call, &deadline_option).given;
	caller->limits.answer = (int64_t)argument(call, &deadline_option).number;
	caller->limits.start = (int64_t)argument(call, &start_deadline_option).number;
}

enum rmt_status invocation_give(struct invocation *call, const struct command_option *option,
				const char *text, struct rmt_error *err)
{
	int position = position_of(call->command, option);
	assert(position >= 0 && position < COMMAND_MAX_OPTIONS);
	struct argument *slot = &call->arguments[position];
	if (slot->given && option->joins) {
		if (strlen(slot->text) + 1 + strlen(text) >= sizeof(call->joined))
			return fail(err, RMT_ERR_ARGUMENT, "--%s is too long", option->name);
		text_copy(call->joined, sizeof(call->joined),
			  formatted("%s,%s", slot->text, text).text);
		text = call->joined;
	} else if (slot->given && !option->repeats && strcmp(slot->text, text) != 0) {
		return fail(err, RMT_ERR_ARGUMENT, "--%s is given twice, as '%.80s' and '%.80s'",
			    option->name, slot->text, text);
	}
	slot->given = true;
	slot->text = text;
	enum rmt_status status = option_parse(option, text, &slot->number, err);
	update_caller(call);
	return status;
}

static bool has_column(const struct invocation *call, size_t field)
{
	for (size_t i = 0; i < call->report.column_count; i++)
		if (call->columns[i] == field)
			return true;
	return false;
}

static void add_column(struct invocation *call, size_t field)
{
	if (!has_column(call, field))
		call->columns[call->report.column_count++] = field;
}

void invocation_use_fields(struct invocation *call, const struct field *const *groups)
{
	call->rows.field_count = list_fields(groups, call->fields);
}

enum rmt_status invocation_add_column(struct invocation *call, const char *name,
				      struct rmt_error *err)
{
	bool means_all = strcmp(name, "all") == 0;
	for (size_t i = 0; i < call->rows.field_count; i++) {
		bool is_named = strcmp(call->fields[i]->name, name) == 0;
		if (is_named || means_all)
			add_column(call, i);
		if (is_named)
			return RMT_OK;
	}
	/* Every row of a stream has its time. */
	if (means_all || (call->command->streams && strcmp(name, "time") == 0))
		return RMT_OK;
	if (!*name)
		return fail(err, RMT_ERR_ARGUMENT, "--fields: a name is empty; --help lists them");
	struct text_nearest nearest = { .typed = name };
	for (size_t i = 0; i < call->rows.field_count; i++)
		text_nearest_offer(&nearest, call->fields[i]->name);
	return fail(err, RMT_ERR_ARGUMENT, "--fields: unknown field '%s'%s", name,
		    text_suggestion(&nearest, "--help lists them").text);
}

static enum rmt_status choose_columns(struct invocation *call, struct rmt_error *err)
{
	const struct command *command = call->command;
	const char *names = argument(call, &fields_option).text;
	call->report.has_chosen_columns = names;
	if (!names && call->report.format == FORMAT_TABLE)
		names = command->table_columns;
	if (!names)
		names = command->columns;
	for (size_t i = 0; !names && i < call->rows.field_count; i++)
		if (!call->fields[i]->on_request)
			add_column(call, i);
	while (names) {
		char name[80];
		size_t length = strcspn(names, ",");
		text_format(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), names);
		if (invocation_add_column(call, text_trim(name), err))
			return RMT_ERR_ARGUMENT;
		names = names[length] ? names + length + 1 : NULL;
	}
	return RMT_OK;
}

static enum rmt_status check_operands(const struct invocation *call, struct rmt_error *err)
{
	const struct command *command = call->command;
	if (call->operand_count < command->least_operands)
		return fail(err, RMT_ERR_ARGUMENT, "%s needs %s, as in: %s", command->name,
			    command->operands, command->example);
	if (!command->runs_a_program && !command->takes_raw_words &&
	    call->operand_count > command->most_operands)
		return fail(err, RMT_ERR_ARGUMENT, "unexpected '%.80s'; see rmtool %s --help",
			    call->operands[command->most_operands], command->name);
	return RMT_OK;
}

enum rmt_status invocation_finish(struct invocation *call, struct rmt_error *err)
{
	const struct command *command = call->command;
	for (size_t i = 0; command->options && command->options[i]; i++) {
		const struct command_option *option = command->options[i];
		struct argument *slot = &call->arguments[i];
		if (!slot->given && option->required)
			return fail(err, RMT_ERR_ARGUMENT, "--%s is needed, as in: %s",
				    option->name, command->example);
		if (!slot->given && option->initial) {
			slot->text = option->initial;
			option_parse(option, slot->text, &slot->number, NULL);
		}
	}
	call->report.format = argument(call, &format_option).number;
	update_caller(call);
	call->report.vertical = command->vertical;
	/* Prometheus's format holds only one sample, so it never streams. */
	call->report.stream = command->streams && call->report.format != FORMAT_PROMETHEUS;
	enum rmt_status status = check_operands(call, err);
	return status ? status : choose_columns(call, err);
}

enum rmt_status invocation_emit(struct invocation *call, struct rmt_error *err)
{
	calls_print();
	enum rmt_status status = call->front->emit(call, err);
	rows_clear(&call->rows);
	return status;
}

enum rmt_status invocation_start_tracing(const struct invocation *call, struct rmt_error *err)
{
	if (argument(call, &trace_option).given && !calls_trace(call->front->say))
		return fail(err, RMT_ERR_FAILED, "cannot trace: out of memory");
	return RMT_OK;
}

enum rmt_status invocation_run(struct invocation *call, struct rmt_error *err)
{
	if (invocation_start_tracing(call, err))
		return RMT_ERR_FAILED;
	enum rmt_status status = call->command->run(call, err);
	if (!status && call->command->subject && !call->report.started && !call->report.stream)
		status = invocation_emit(call, err);
	rows_clear(&call->rows);
	return status;
}

bool invocation_wants(const struct invocation *call, const char *field)
{
	bool keeps_keys =
		call->report.format == FORMAT_PROMETHEUS || call->report.format == FORMAT_INFLUX;
	for (size_t i = 0; i < call->rows.field_count; i++)
		if (strcmp(call->fields[i]->name, field) == 0)
			return (keeps_keys && call->fields[i]->role == ROLE_KEY) ||
			       has_column(call, i);
	return false;
}

bool invocation_wants_any(const struct invocation *call, const struct field *fields)
{
	while (fields->name && !invocation_wants(call, fields->name))
		fields++;
	return fields->name;
}

void invocation_hide(struct invocation *call, const char *field)
{
	const char *named = argument(call, &fields_option).text;
	size_t kept = 0;
	if (named && strcmp(named, "all") != 0)
		return;
	for (size_t i = 0; i < call->report.column_count; i++)
		if (strcmp(call->fields[call->columns[i]]->name, field) != 0)
			call->columns[kept++] = call->columns[i];
	call->report.column_count = kept;
}

void remarkf(struct invocation *call, const char *format, ...)
{
	char line[VALUE_TEXT_SIZE + REMARK_SIZE];
	va_list arguments;
	va_start(arguments, format);
	text_vformat(line, sizeof(line), format, arguments);
	va_end(arguments);
	remark(call, NULL, line);
}

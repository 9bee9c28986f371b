// SPDX-License-Identifier: MIT
#include "programs/serve/grpc/messages.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "programs/serve/grpc/schema.h"

enum {
	MAP_KEY = 1,
	MAP_VALUE = 2,
};

static const struct command_option *option_numbered(const struct command *command, uint32_t number)
{
	for (size_t i = 0; command->options && command->options[i]; i++)
		if (schema_number(command->options[i]->name) == number)
			return command->options[i];
	return NULL;
}

/* Returns the value as the command line would spell it. The caller frees it. */
static char *spell(const struct command_option *option, const struct pb_field *field)
{
	if (field->type == PB_BYTES)
		return strndup((const char *)field->content.bytes, field->content.size);
	if (option->type == OPTION_FLAG)
		return strdup(field->value ? "true" : "false");
	return strdup(formatted("%" PRIu64, field->value).text);
}

static enum rmt_status add_option(struct given_options *options,
				  const struct command_option *option, const struct pb_field *field,
				  struct rmt_error *err)
{
	bool is_number = option->type == OPTION_FLAG || option->type == OPTION_INTEGER;
	if (field->type != (is_number ? PB_VARINT : PB_BYTES))
		return fail(err, RMT_ERR_ARGUMENT, "%s has another type than in rmtool.proto",
			    option->name);
	if (!is_number && memchr(field->content.bytes, '\0', field->content.size))
		return fail(err, RMT_ERR_ARGUMENT, "%s holds a NUL", option->name);
	/* Of a field that comes twice, protobuf keeps the last. */
	for (size_t i = 0; i < options->count; i++) {
		if (options->items[i].name == option->name) {
			free((char *)options->items[i].value);
			options->items[i] = options->items[--options->count];
		}
	}
	const char *value = spell(option, field);
	if (!value)
		return fail_errno(err, ENOMEM, "cannot read the request");
	options->items[options->count++] = (struct remote_option){ option->name, value };
	return RMT_OK;
}

enum rmt_status request_decode(const struct command *command, struct pb_reader message,
			       struct given_options *options, struct rmt_error *err)
{
	struct pb_field field;
	while (pb_next(&message, &field)) {
		const struct command_option *option = option_numbered(command, field.number);
		if (!option)
			return fail(
				err, RMT_ERR_ARGUMENT,
				"the request has a field, number %u, that rmtool " RMTOOL_VERSION
				" lacks",
				field.number);
		enum rmt_status status = add_option(options, option, &field, err);
		if (status)
			return status;
	}
	if (message.is_malformed)
		return fail(err, RMT_ERR_FAILED, "the request is not a protocol buffer");
	return RMT_OK;
}

void given_options_free(struct given_options *options)
{
	while (options->count)
		free((char *)options->items[--options->count].value);
}

static void put_entry(struct pb_buffer *out, uint32_t map, const char *key, const char *value)
{
	size_t entry = pb_begin(out, map);
	pb_put_string(out, MAP_KEY, key);
	pb_put_string(out, MAP_VALUE, value);
	pb_end(out, entry);
}

static void put_parts(struct pb_buffer *out, uint32_t number, const char *text,
		      const char *separator)
{
	char *copy = strdup(text);
	char *rest = NULL;
	out->out_of_memory |= !copy;
	for (char *part = copy ? strtok_r(copy, separator, &rest) : NULL; part;
	     part = strtok_r(NULL, separator, &rest))
		pb_put_string(out, number, part);
	free(copy);
}

static void put_value(struct pb_buffer *out, const struct field *field, const struct value *value)
{
	uint32_t number = schema_number(field->name);
	const char *text = value->text ? value->text : "";
	if (value->gap)
		put_entry(out, ROW_MISSING, field->name, rmt_gap_name(value->gap));
	else if (field->type == FIELD_TEXT)
		pb_put_string(out, number, text);
	else if (field->type == FIELD_LIST)
		put_parts(out, number, text, ",");
	else
		pb_put_varint(out, number, value->number);
	if (!value->gap && value->origin)
		put_entry(out, ROW_SOURCES, field->name, rmt_origin_name(value->origin));
}

void reply_encode(const struct remote_reply *reply, struct pb_buffer *out)
{
	const struct report *report = &reply->call.report;
	const struct rows *rows = &reply->call.rows;
	out->out_of_memory |= rows->out_of_memory;
	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = rows->items[i];
		size_t begun = pb_begin(out, REPLY_ROWS);
		if (row->time)
			pb_put_varint(out, ROW_SAMPLED_AT, row->time);
		for (size_t j = 0; j < report->column_count; j++)
			put_value(out, rows->fields[report->columns[j]],
				  &row->values[report->columns[j]]);
		pb_end(out, begun);
	}
	pb_put_varint(out, REPLY_SIMULATED, report->simulated);
	put_parts(out, REPLY_MESSAGES, reply->remarks, "\n");
	pb_put_varint(out, REPLY_EXIT_STATUS, exit_status_of(reply->call.caller.worst));
}

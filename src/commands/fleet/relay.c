// SPDX-License-Identifier: MIT
#include "commands/fleet/relay.h"

#include <stdlib.h>
#include <string.h>

#include "command/table.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "lib/host/process.h"
#include "lib/telemetry/reading.h"
#include "runtime/worker/targets.h"

const struct command *remote_command_named(const char *name)
{
	const struct command *command = command_named(name);
	return command && command->remote ? command : NULL;
}

static enum rmt_status refuse_unknown(const struct command *command, const char *name,
				      struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	for (size_t i = 0; command->options[i]; i++)
		if (option_is_remote(command, command->options[i]))
			text_nearest_offer(&nearest, command->options[i]->name);
	return fail(err, RMT_ERR_ARGUMENT, "unknown option '%.80s'%s", name,
		    text_suggestion(&nearest, NULL).text);
}

enum rmt_status remote_option_give(struct invocation *call, const char *name, const char *value,
				   struct rmt_error *err)
{
	const struct command_option *option = command_option_named(call->command, name);
	if (!option)
		return refuse_unknown(call->command, name, err);
	if (!option_is_remote(call->command, option))
		return fail(err, RMT_ERR_ARGUMENT, "--%s cannot be given over the network", name);
	if (option->type != OPTION_FLAG)
		return invocation_give(call, option, value, err);
	if (strcmp(value, "false") == 0)
		return RMT_OK;
	if (*value && strcmp(value, "true") != 0)
		return fail(err, RMT_ERR_ARGUMENT, "--%s: '%.80s' is neither true nor false", name,
			    value);
	return invocation_give(call, option, "", err);
}

enum rmt_status remote_options_finish(struct invocation *call, struct rmt_error *err)
{
	if (command_option_named(call->command, "format") == &format_option)
		invocation_give(call, &format_option, "json", NULL);
	if (command_option_named(call->command, "count") == &count_option)
		invocation_give(call, &count_option, "1", NULL);
	return invocation_finish(call, err);
}

static void send_frame(int kind, const void *body, size_t size)
{
	fwrite(&(struct relay_header){ kind, size }, sizeof(struct relay_header), 1, stdout);
	fwrite(body, 1, size, stdout);
	fflush(stdout);
}

static bool send_row(const struct rows *rows, struct row *row)
{
	char *body = NULL;
	size_t size = 0;
	FILE *out = open_memory(&body, &size);
	if (!out)
		return false;
	fwrite(&row->time, sizeof(row->time), 1, out);
	for (size_t i = 0; i < rows->field_count; i++) {
		fputc(row->values[i].origin, out);
		/* A field that was not asked for may be pending, which the wire cannot say. */
		if (row->values[i].gap == GAP_PENDING)
			row->values[i].gap = RMT_GAP_NO_SOURCE;
	}
	rows_encode(out, &(struct rows){ rows->fields, rows->field_count, &row, 1 });
	bool is_whole = close_memory(out, &body);
	if (is_whole)
		send_frame(RELAY_ROW, body, size);
	free(body);
	return is_whole;
}

bool relay_decode_row(const char *body, size_t size, struct rows *rows)
{
	size_t head = sizeof(int64_t) + rows->field_count;
	size_t position = rows->count;
	if (size <= head || !rows_decode(body + head, size - head, rows))
		return false;
	struct row *row = rows->items[position];
	memcpy(&row->time, body, sizeof(row->time));
	for (size_t i = 0; i < rows->field_count; i++)
		row->values[i].origin = body[sizeof(row->time) + i];
	return true;
}

static enum rmt_status emit(struct invocation *call, struct rmt_error *err)
{
	bool is_whole = !call->rows.out_of_memory;
	call->report.started = true;
	for (size_t i = 0; is_whole && i < call->rows.count; i++)
		is_whole = send_row(&call->rows, call->rows.items[i]);
	return is_whole ? RMT_OK : fail_no_memory(err);
}

static void say(const char *line)
{
	send_frame(RELAY_REMARK, line, strlen(line));
}

static void show_no_progress(const char *line)
{
	(void)line;
}

static enum rmt_status relay(struct invocation *outer, struct rmt_error *err)
{
	static const struct front front = { emit, say, show_no_progress };
	static struct invocation call;
	char **words = outer->words;
	const struct command *command =
		words[0] && words[1] && words[2] ? remote_command_named(words[2]) : NULL;
	if (!command)
		return fail(err, RMT_ERR_ARGUMENT, "only rmtool serve runs this command");
	if (strcmp(words[1], RELAY_TRUSTED) != 0)
		host_withhold_arguments();
	struct pci_address address;
	for (char *rest = words[0], *text; (text = strsep(&rest, ","));) {
		bool is_only_slow = text_starts_with(text, RELAY_ONLY_SLOW);
		if (parse_pci_address(text + (is_only_slow ? strlen(RELAY_ONLY_SLOW) : 0),
				      &address))
			targets_shun(address, is_only_slow);
	}

	struct relay_end end = { 0 };
	enum rmt_status status = RMT_OK;
	invocation_begin(&call, command, &front);
	for (words += 3; !status && words[0] && words[1]; words += 2)
		status = remote_option_give(&call, words[0], words[1], &end.error);
	if (!status)
		status = remote_options_finish(&call, &end.error);
	if (!status)
		status = invocation_run(&call, &end.error);
	end.error.status = status;
	end.worst = call.caller.worst;
	end.column_count = call.report.column_count;
	memcpy(end.columns, call.columns, sizeof(end.columns));
	send_frame(RELAY_END, &end, sizeof(end));
	return RMT_OK;
}

const struct command relay_command = {
	.name = "relay",
	.summary = "Run a command for the server",
	.example = "rmtool serve",
	.takes_raw_words = true,
	.is_hidden = true,
	.run = relay,
};

// SPDX-License-Identifier: MIT
#include "commands/drive/holder_request.h"

#include <string.h>

#include "command/table.h"

static bool add_word(struct packet *request, const char *word)
{
	size_t size = strlen(word) + 1;
	if (size > PACKET_MAX_BODY - request->size)
		return false;
	memcpy(request->body + request->size, word, size);
	request->size += size;
	return true;
}

enum rmt_status holder_request_write(const struct invocation *call, struct packet *request,
				     struct rmt_error *err)
{
	request->type = PACKET_COMMAND;
	request->size = 0;
	bool fits = add_word(request, RMTOOL_VERSION) && add_word(request, call->command->name);
	for (size_t i = 0; fits && call->command->options[i]; i++)
		if (call->arguments[i].given)
			fits = add_word(request, call->command->options[i]->name) &&
			       add_word(request, call->arguments[i].text);
	return fits ? RMT_OK : fail(err, RMT_ERR_ARGUMENT, "the options have more than 64 KiB");
}

static const char *next_word(const struct packet *request, const char *word)
{
	word += strlen(word) + 1;
	return word < request->body + request->size ? word : NULL;
}

enum rmt_status holder_request_read(const struct packet *request, const struct front *front,
				    struct invocation *call, struct rmt_error *err)
{
	const char *word = next_word(request, request->body);
	const struct command *command = word ? command_named(word) : NULL;
	if (strcmp(request->body, RMTOOL_VERSION) != 0)
		return fail(err, RMT_ERR_FAILED, "this holder is of rmtool " RMTOOL_VERSION);
	if (!command || !command->in_holder)
		return fail(err, RMT_ERR_ARGUMENT, "a holder has no such command");
	invocation_begin(call, command, front);
	while ((word = next_word(request, word))) {
		const struct command_option *option = command_option_named(command, word);
		word = next_word(request, word);
		if (!option || !word)
			return fail(err, RMT_ERR_ARGUMENT, "a holder has no such option");
		if (invocation_give(call, option, word, err))
			return RMT_ERR_ARGUMENT;
	}
	return invocation_finish(call, err);
}

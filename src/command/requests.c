// SPDX-License-Identifier: MIT
#include "command/requests.h"

#include <assert.h>

/* The first request of the subcommand that `word` names, or NULL. */
static const struct command *find_subcommand(const struct command *command, const char *word)
{
	for (size_t i = 0; word && *word && command->requests && command->requests[i]; i++)
		if (strcmp(command_verb(command->requests[i], command->name), word) == 0)
			return command->requests[i];
	return NULL;
}

bool request_starts_subcommand(const struct command *command, const struct command *request)
{
	return find_subcommand(command, command_verb(request, command->name)) == request;
}

static void add_option(struct request_group *group, const struct command_option *option)
{
	size_t i = 0;
	while (group->options[i] && strcmp(group->options[i]->name, option->name) != 0)
		i++;
	assert(i < GROUP_MAX_OPTIONS);
	if (!group->options[i])
		group->options[i] = option;
}

static void add_options(struct request_group *group, const struct command *command, bool selects)
{
	for (size_t i = 0; command->requests && command->requests[i]; i++) {
		const struct command *request = command->requests[i];
		if (strcmp(request->name, group->command.name) != 0)
			continue;
		for (size_t j = 0; request->options[j]; j++)
			if (request->options[j]->selects == selects)
				add_option(group, request->options[j]);
	}
}

void request_group_find(struct request_group *group, const struct command *command,
			const char *word)
{
	const struct command *subcommand = find_subcommand(command, word);
	*group = (struct request_group){ .command = subcommand ? *subcommand : *command };
	group->command.options = group->options;
	add_options(group, command, true);
	add_options(group, command, false);
}

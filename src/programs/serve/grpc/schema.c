// SPDX-License-Identifier: MIT
#include "programs/serve/grpc/schema.h"

#include <ctype.h>
#include <string.h>

#include "commands/monitor/watch.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/remote.h"

#define FNV_OFFSET UINT32_C(2166136261)
#define FNV_PRIME UINT32_C(16777619)
/* Above the range that protobuf reserves, and within a tag of four bytes. */
#define FIRST_NUMBER 20000
#define NUMBER_LIMIT BIT(25)

const struct command stream_samples_command = {
	.name = "stream samples",
	.summary = "The server's own readings of each GPU, at an interval, until cancelled",
	.options = STREAM_OPTIONS,
	.fields = WATCH_FIELDS,
	.remote = REMOTE_READ,
};

const char *schema_method_name(const struct command *command, char name[COMMAND_NAME_SIZE])
{
	size_t length = 0;
	bool starts_word = true;
	for (const char *next = command->name; *next; next++) {
		unsigned char character = *next;
		if (isalnum(character))
			name[length++] = (char)(starts_word ? toupper(character) : character);
		starts_word = !isalnum(character);
	}
	name[length] = '\0';
	return name;
}

const struct command *schema_find_method(const struct command *const *table, const char *path)
{
	static const char prefix[] = "/" GRPC_PACKAGE "." GRPC_SERVICE "/";
	char name[COMMAND_NAME_SIZE];
	if (!text_starts_with(path, prefix))
		return NULL;
	path += strlen(prefix);
	if (strcmp(path, schema_method_name(&stream_samples_command, name)) == 0)
		return &stream_samples_command;
	while (*table && (!(*table)->remote || strcmp(path, schema_method_name(*table, name)) != 0))
		table++;
	return *table;
}

uint32_t schema_number(const char *name)
{
	uint32_t hash = FNV_OFFSET;
	for (; *name; name++)
		hash = (hash ^ (unsigned char)(*name == '-' ? '_' : *name)) * FNV_PRIME;
	return FIRST_NUMBER + hash % (NUMBER_LIMIT - FIRST_NUMBER);
}

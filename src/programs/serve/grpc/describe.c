// SPDX-License-Identifier: MIT
/* Prints rmtool.proto for the build, and fails if two names of a message get one number. */
#include <stdlib.h>

#include "command/options.h"
#include "programs/serve/grpc/schema.h"

static const char preamble[] =
	"// SPDX-License-Identifier: MIT\n"
	"// The calls of `rmtool serve --grpc`, made from its command table.\n"
	"// Send a token as the metadata `authorization: Bearer TOKEN`.\n"
	"// A field's number is a hash of its name, so it is the same in every release.\n"
	"syntax = \"proto3\";\n\n"
	"package " GRPC_PACKAGE ";\n\n";

struct proto_message {
	size_t count;
	uint32_t numbers[REPORT_MAX_FIELDS];
};

static void put_field(struct proto_message *message, const char *type, const char *name)
{
	uint32_t number = schema_number(name);
	for (size_t i = 0; i < message->count; i++) {
		if (message->numbers[i] == number) {
			fprintf(stderr, "rmtool.proto: the number of %s is taken; rename it\n",
				name);
			exit(EXIT_FAILURE);
		}
	}
	message->numbers[message->count++] = number;
	printf("  %s ", type);
	for (; *name; name++)
		putchar(*name == '-' ? '_' : *name);
	printf(" = %u;\n", number);
}

static void put_option(struct proto_message *message, const struct command_option *option)
{
	char choices[400];
	printf("  // %s.", option->help);
	if (option->type == OPTION_CHOICE) {
		option_list_choices(option, ", ", choices, sizeof(choices));
		printf(" One of %s.", choices);
	}
	if (option->type == OPTION_SIZE || option->type == OPTION_DURATION)
		printf(" A %s, as on the command line.",
		       option->type == OPTION_SIZE ? "size" : "time");
	if (option->initial)
		printf(" Default: %s.", option->initial);
	puts(option->required ? " Required." : "");
	const char *type = option->type == OPTION_INTEGER ? "optional uint64" : "optional string";
	put_field(message, option->type == OPTION_FLAG ? "bool" : type, option->name);
}

static void put_request(const struct command *command, const char *method)
{
	struct proto_message message = { 0 };
	printf("\nmessage %sRequest {\n", method);
	for (size_t i = 0; command->options && command->options[i]; i++)
		if (command == &stream_samples_command ||
		    option_is_remote(command, command->options[i]))
			put_option(&message, command->options[i]);
	puts("}");
}

static void put_row(const struct command *command, const char *method)
{
	static const char *const types[] = {
		[FIELD_TEXT] = "optional string",  [FIELD_UNSIGNED] = "optional uint64",
		[FIELD_SIGNED] = "optional int64", [FIELD_BOOL] = "optional bool",
		[FIELD_MASK] = "optional uint64",  [FIELD_HANDLE] = "optional uint64",
		[FIELD_LIST] = "repeated string",
	};
	struct proto_message message = { 0 };
	const struct field *fields[REPORT_MAX_FIELDS];
	size_t count = command_fields(command, fields);
	printf("\nmessage %sRow {\n"
	       "  // Nanoseconds since 1970, in a row that has a time.\n"
	       "  optional int64 sampled_at_ns = %d;\n"
	       "  // Why a field that was asked for is absent.\n"
	       "  map<string, string> missing = %d;\n"
	       "  // Where a reading came from.\n"
	       "  map<string, string> sources = %d;\n",
	       method, ROW_SAMPLED_AT, ROW_MISSING, ROW_SOURCES);
	for (size_t i = 0; i < count; i++) {
		printf("  // %s.\n", fields[i]->help);
		put_field(&message, types[fields[i]->type], fields[i]->name);
	}
	puts("}");
}

static void put_messages(const struct command *command)
{
	char method[COMMAND_NAME_SIZE];
	put_request(command, schema_method_name(command, method));
	printf("\nmessage %sReply {\n"
	       "  repeated %sRow rows = %d;\n"
	       "  bool simulated = %d;\n"
	       "  // What the command would print on stderr.\n"
	       "  repeated string messages = %d;\n"
	       "  // The command's exit status: not 0 if it failed for some GPU.\n"
	       "  uint32 exit_status = %d;\n"
	       "}\n",
	       method, method, REPLY_ROWS, REPLY_SIMULATED, REPLY_MESSAGES, REPLY_EXIT_STATUS);
	put_row(command, method);
}

static void put_method(const struct command *command)
{
	char method[COMMAND_NAME_SIZE];
	schema_method_name(command, method);
	printf("  // %s.%s\n  rpc %s(%sRequest) returns (%s%sReply);\n", command->summary,
	       command->remote == REMOTE_CHANGE ? " Needs the write token." : "", method, method,
	       command == &stream_samples_command ? "stream " : "", method);
}

static void put_each(void (*put)(const struct command *command))
{
	put(&stream_samples_command);
	for (const struct command *const *command = commands; *command; command++)
		if ((*command)->remote)
			put(*command);
}

int main(void)
{
	printf("%sservice %s {\n", preamble, GRPC_SERVICE);
	put_each(put_method);
	puts("}");
	put_each(put_messages);
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

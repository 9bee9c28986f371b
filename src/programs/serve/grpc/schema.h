// SPDX-License-Identifier: MIT
/* How commands, options and fields are named and numbered in rmtool.proto. */
#pragma once

#include "command/command.h"

#define GRPC_PACKAGE "rmtool.v1"
#define GRPC_SERVICE "Rmtool"

/* The fields that every reply and every row has. */
enum {
	REPLY_ROWS = 1,
	REPLY_SIMULATED = 2,
	REPLY_MESSAGES = 3,
	REPLY_EXIT_STATUS = 4,
	ROW_SAMPLED_AT = 1,
	ROW_MISSING = 2,
	ROW_SOURCES = 3,
};

/* The streaming call, in the form of a command. */
extern const struct command stream_samples_command;

/* Writes and returns the command's method name, such as "GpuList". */
const char *schema_method_name(const struct command *command, char name[COMMAND_NAME_SIZE]);
/* Returns the remote command for a path such as "/rmtool.v1.Rmtool/GpuList", or NULL. */
const struct command *schema_find_method(const struct command *const *table, const char *path);
/* Returns an option's or field's number. It depends only on the name, so no addition changes it. */
uint32_t schema_number(const char *name);

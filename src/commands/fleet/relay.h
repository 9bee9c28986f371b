// SPDX-License-Identifier: MIT
/*
 * The server runs each remote command in a process of its own, where a handler may fork, catch
 * signals or hang as it does on the command line:
 *
 *   rmtool relay HUNG_ADDRESSES CALLER COMMAND [OPTION VALUE]...
 *
 * Unless CALLER is RELAY_TRUSTED, it shows no process's arguments. Its output is frames, each a
 * header and a body.
 */
#pragma once

#include "command/invocation.h"

/* This goes before the address of a GPU that may still only be waiting for a lock. */
#define RELAY_ONLY_SLOW "slow="
#define RELAY_TRUSTED "trusted"

struct relay_header {
	enum {
		RELAY_ROW, /* its time, an origin for each field, and rows_encode() of it */
		RELAY_REMARK,
		RELAY_END, /* a struct relay_end */
	} kind;
	uint32_t size;
};

struct relay_end {
	struct rmt_error error;
	enum rmt_status worst;
	size_t column_count;
	uint16_t columns[REPORT_MAX_FIELDS];
};

/* Returns the command with a name such as "gpu list", or NULL if the server may not run it. */
const struct command *remote_command_named(const char *name);
/* Checks an option from the network, and adds it to the invocation. */
enum rmt_status remote_option_give(struct invocation *call, const char *name, const char *value,
				   struct rmt_error *err);
/* As invocation_finish(), for exact values and a single sample. */
enum rmt_status remote_options_finish(struct invocation *call, struct rmt_error *err);
bool relay_decode_row(const char *body, size_t size, struct rows *rows);

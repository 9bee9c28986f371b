// SPDX-License-Identifier: MIT
/* One command, as it runs inside a holder. It has the context to itself until it pauses. */
#pragma once

#include "command/invocation.h"
#include "lib/base/clock.h"
#include "lib/base/input_file.h"
#include "lib/objects/channel.h"
#include "runtime/holder/holder_state.h"

struct session {
	struct invocation call;
	struct rmt_context *context;
	struct input_file input; /* the file that the command was given, if any */
	int socket;
	int64_t began, last_sign;
};

/* The fields that begin each row. */
extern const struct field holder_fields[];

struct row *session_add_row(struct session *session);
/* Fails if whoever asked has gone. */
enum rmt_status session_check_asker(const struct session *session, struct rmt_error *err);
/*
 * Lets other commands run, for at most this long, so look objects up anew afterwards. Fails if
 * whoever asked has gone.
 */
enum rmt_status session_pause(struct session *session, int64_t duration, struct rmt_error *err);
/* In a long run of quick calls, with no pause: keeps the deadline from passing. */
void session_show_life(struct session *session);
/* Before a step that may take as long as a GPU's start. */
void session_ask_patience(struct session *session);
/* To the command's output file. It pauses. */
enum rmt_status session_send_bytes(struct session *session, const void *bytes, size_t size,
				   struct rmt_error *err);
void session_show_progress(struct session *session, const char *line);

struct shared_ids *holder_ids(void);
/* -1 until it has held something. */
int64_t holder_client_id(void);
/* It ends after this command, unless another has made something by then. */
void holder_let_go(void);

/* Each finds the object that an option names. */
extern const struct command_option handle_option, channel_option;
enum rmt_status session_memory(struct session *session, struct rmt_memory **memory,
			       struct rmt_error *err);
enum rmt_status session_channel(struct session *session, const struct command_option *option,
				struct rmt_channel **channel, struct rmt_error *err);

enum others {
	ALL_OTHERS,
	OTHERS_WITH_MEMORY,
	OTHERS_WITH_CHANNELS
};

/* Adds a row for each such process that RM lists, with its video memory in `bytes_field`. */
enum rmt_status session_add_others(struct session *session, const char *bytes_field,
				   enum others which, struct rmt_error *err);
/* "ours" and "pid". */
extern const struct field owner_fields[];
void session_mark_ours(struct session *session, struct row *row);

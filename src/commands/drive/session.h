// SPDX-License-Identifier: MIT
/* One command, as it runs inside a holder. It has the context to itself until it pauses. */
#pragma once

#include "command/invocation.h"
#include "lib/base/clock.h"
#include "lib/base/input_file.h"
#include "lib/objects/channel.h"
#include "runtime/holder/holder.h"

struct session {
	struct invocation call;
	struct rmt_context *context;
	struct input_file input; /* the file that the command was given, if any */
	int64_t began;
};

/* The fields that begin each row. */
extern const struct field holder_fields[];

/* Adds a row with the GPU's index and address. */
struct row *session_add_row(struct session *session);

extern const struct field memory_fields[];
/* Adds a row with those fields, which describe an allocation. */
struct row *add_memory_row(struct session *session, const struct rmt_memory *memory);

extern const struct command_option handle_option, channel_option;
/* Finds the memory that --handle names. */
enum rmt_status session_memory(struct session *session, struct rmt_memory **memory,
			       struct rmt_error *err);
/* Finds the channel that `option` names. */
enum rmt_status session_channel(struct session *session, const struct command_option *option,
				struct rmt_channel **channel, struct rmt_error *err);

/* Returns NVIDIA's name for a class that this driver has. */
const char *session_class_name(const struct session *session, uint32_t id);
/* Under MIG, asks to see every instance, which RM allows only to some users. */
void session_monitor_mig(const struct session *session);

enum others {
	ALL_OTHERS,
	OTHERS_WITH_MEMORY,
	OTHERS_WITH_CHANNELS
};

/* Adds a row for each such process. Its video memory goes in `bytes_field`, unless that is NULL. */
enum rmt_status session_add_others(struct session *session, const char *bytes_field,
				   enum others which, struct rmt_error *err);
/* The fields "ours" and "pid". */
extern const struct field owner_fields[];
/* Sets those two fields for an object of this holder. */
void session_mark_ours(struct session *session, struct row *row);

// SPDX-License-Identifier: MIT
/* Requests and replies of rmtool.proto, from and to the server's own forms. */
#pragma once

#include "lib/protobuf/wire.h"
#include "programs/serve/remote.h"

/* Start it zeroed. */
struct given_options {
	size_t count;
	struct remote_option items[COMMAND_MAX_OPTIONS];
};

/*
 * Decodes a request's options. An unknown field is refused, since skipping an option could turn one
 * change into another.
 */
enum rmt_status request_decode(const struct command *command, struct pb_reader message,
			       struct given_options *options, struct rmt_error *err);
void given_options_free(struct given_options *options);

void reply_encode(const struct remote_reply *reply, struct pb_buffer *out);

// SPDX-License-Identifier: MIT
/* Running a command in the holders of its GPUs, from the front. */
#pragma once

#include "command/invocation.h"
#include "lib/base/input_file.h"
#include "runtime/holder/client.h"

struct forwarding {
	const struct input_file *input; /* may be NULL */
	FILE *output; /* takes the bytes that the command sends; may be NULL */
	const struct gpu *gpu; /* NULL to follow --device */
	bool to_holders; /* it goes to all the holders that are running, and not to chosen GPUs */
};

/* A handler that runs the command in holders, and leaves the rows that came back in `call`. */
enum rmt_status forward(struct invocation *call, struct rmt_error *err);
/* Does what forward() does, with files or with another choice of GPUs. */
enum rmt_status forward_with(struct invocation *call, const struct forwarding *how,
			     struct rmt_error *err);
/* Does what forward() does, with a file of 1 to `limit` bytes as the command's input. */
enum rmt_status forward_file(struct invocation *call, const char *path, uint64_t limit,
			     struct rmt_error *err);
/* A handler that runs the command in each of this user's holders that is running. */
enum rmt_status forward_to_holders(struct invocation *call, struct rmt_error *err);

/* Opens a pushbuffer file and loads its words, which the caller frees. */
enum rmt_status pushbuffer_load(const char *path, bool will_run, struct input_file *file,
				uint32_t **words, struct rmt_error *err);

/* In a struct command: all of its work is done by this handler, inside the holders. */
#define IN_HOLDER(handler) .run = forward, .in_holder = (handler)
#define HOLDER_OPTIONS &device_option, OUTPUT_OPTIONS, WAITING_OPTIONS

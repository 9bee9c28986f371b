// SPDX-License-Identifier: MIT
/* Running a command in the holders of its GPUs, from the front. */
#pragma once

#include "command/invocation.h"
#include "lib/base/input_file.h"
#include "runtime/holder/holder_state.h"

enum {
	MAX_HOLDERS = 256
};

struct forwarding {
	const struct input_file *input; /* may be NULL */
	FILE *output; /* takes the bytes that the command sends; may be NULL */
	const struct gpu *gpu; /* NULL to follow --device */
	bool to_holders; /* to all that are running, instead */
};

/* A handler. It leaves the rows that came back in `call`. */
enum rmt_status forward(struct invocation *call, struct rmt_error *err);
enum rmt_status forward_with(struct invocation *call, const struct forwarding *how,
			     struct rmt_error *err);

/* A handler: to each of this user's holders that is running. */
enum rmt_status forward_to_holders(struct invocation *call, struct rmt_error *err);

struct holders {
	size_t count;
	struct holder_state states[MAX_HOLDERS];
};

/* This user's running holders. It tells of any that was killed. */
enum rmt_status holders_list(struct invocation *call, struct holders *holders,
			     struct rmt_error *err);

#define HOLDER_OPTIONS &device_option, OUTPUT_OPTIONS, WAITING_OPTIONS

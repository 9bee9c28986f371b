// SPDX-License-Identifier: MIT
/* A command that one handler runs in its own process, to take the rows instead of printing them. */
#pragma once

#include "command/invocation.h"

/* Put it first in a struct of your own, and `take` can cast its invocation back to that. */
struct subcall {
	struct invocation call;
	struct front front;
	struct invocation *outer;
};

/*
 * It inherits the options that both commands have, except --format and --fields. `fields` is
 * what it reads, and must outlive it. More options can be given until it runs.
 */
enum rmt_status subcall_begin(struct subcall *sub, struct invocation *outer,
			      const struct command *command, const char *fields,
			      enum rmt_status (*take)(struct invocation *call,
						      struct rmt_error *err),
			      struct rmt_error *err);
/* Its complaints count as the outer command's. */
enum rmt_status subcall_run(struct subcall *sub, struct rmt_error *err);

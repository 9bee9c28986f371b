// SPDX-License-Identifier: MIT
/* What all parts of the server share. */
#pragma once

#include "command/invocation.h"
#include "programs/serve/log.h"

/* How often a thread that waits looks at `is_stopping`. */
#define STOP_CHECK (200 * MILLISECOND)

struct server {
	const char *rmtool; /* the program's path */
	struct invocation call; /* of rmtool serve; it never changes once threads run */
	char host_name[256];
	_Atomic bool is_stopping;
};

extern struct server server;

struct argument server_argument(const char *name);

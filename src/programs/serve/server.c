// SPDX-License-Identifier: MIT
#include "programs/serve/server.h"

struct server server;

struct argument server_argument(const char *name)
{
	return argument_named(&server.call, name);
}

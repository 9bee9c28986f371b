// SPDX-License-Identifier: MIT
/* Ending an escape with a status. */
#include "sim/replay/request.h"

static void set_status(const struct replay_request *request, uint64_t status)
{
	abi_set(request->escape, abi_has(request->escape, "status") ? "status" : "params.status",
		status);
}

int escape_finish(const struct replay_request *request, const struct replay_reply *reply)
{
	set_status(request, reply->status);
	return -reply->error;
}

int escape_refuse(const struct replay_request *request, const char *status)
{
	set_status(request, abi_const(request->replay->abi, status));
	return 0;
}

// SPDX-License-Identifier: MIT
/* Runs each remote command in a process of its own, a few at a time. */
#pragma once

#include "programs/serve/remote.h"

/* From any thread, for a request that was allowed and whose options are in `reply->call`. */
void runner_run(const struct remote_request *request, struct remote_reply *reply);
bool runner_is_idle(void);
/* Reaps the commands that have ended. Returns how many have answered, but have not ended. */
size_t runner_reap(void);

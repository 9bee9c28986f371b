// SPDX-License-Identifier: MIT
/* Runs each remote command in a process of its own, a few at a time. */
#pragma once

#include "programs/serve/remote.h"

/* Runs an authorised request, on any thread. Its options must be in `reply->call`. */
void runner_run(const struct remote_request *request, struct remote_reply *reply);
bool runner_is_idle(void);
/* Reaps the commands that have ended. Returns how many have answered, but have not ended. */
size_t runner_reap(void);

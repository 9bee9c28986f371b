// SPDX-License-Identifier: MIT
/* An escape that the replay has to answer. */
#pragma once

#include "sim/replay/state.h"

struct replay_request {
	struct replay *replay;
	struct sim_caller *caller;
	struct sim_file *file;
	struct abi_view escape;
	size_t escape_size;
};

/* Gives the escape the recorded status, and returns the recorded errno, negated. */
int escape_finish(const struct replay_request *request, const struct replay_reply *reply);
/* Gives the escape the status of this name, and returns 0. */
int escape_refuse(const struct replay_request *request, const char *status);

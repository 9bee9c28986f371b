// SPDX-License-Identifier: MIT
/* Reaching a GPU's holder, and starting one if there is none. */
#pragma once

#include "runtime/holder/holder_state.h"
#include "runtime/worker/caller.h"

/* The descriptors that a new holder inherits. */
enum {
	HOLDER_SOCKET_FD = 3,
	HOLDER_STATE_FD,
	HOLDER_FOLDER_FD,
};

struct link_request {
	int folder;
	const struct gpu *gpu;
	struct caller *caller;
	bool may_start;
};

/*
 * Connects to a GPU's holder. One that is starting or exiting is waited for until the caller's
 * start deadline. Fails with RMT_ERR_NOT_FOUND if there is none and none may start.
 */
enum rmt_status holder_link(const struct link_request *request, int *socket, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* Reaching a GPU's holder, and starting one if there is none. */
#pragma once

#include "runtime/holder/holder_state.h"

/* What a new holder inherits. */
enum {
	HOLDER_SOCKET_FD = 3,
	HOLDER_STATE_FD,
	HOLDER_FOLDER_FD,
};

struct link_request {
	int folder;
	const struct gpu *gpu;
	bool may_start;
	int64_t until; /* for a holder that is on its way in or out */
	on_holder_lost *tell;
	void *context;
};

/* RMT_ERR_NOT_FOUND if there is none and none may start. */
enum rmt_status holder_link(const struct link_request *request, int *socket, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* An invocation as the packet that asks a holder to run it. */
#pragma once

#include "command/invocation.h"
#include "runtime/holder/wire.h"

enum rmt_status holder_request_write(const struct invocation *call, struct packet *request,
				     struct rmt_error *err);
/* The invocation points into the packet. */
enum rmt_status holder_request_read(const struct packet *request, const struct front *front,
				    struct invocation *call, struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* An invocation as the packet that asks a holder to run it. */
#pragma once

#include "command/invocation.h"
#include "runtime/holder/wire.h"

/* Writes the command's name and the options that were given. */
enum rmt_status holder_request_write(const struct invocation *call, struct packet *request,
				     struct rmt_error *err);
/* Parses a request as a command line is parsed. The invocation then points into the packet. */
enum rmt_status holder_request_read(const struct packet *request, const struct front *front,
				    struct invocation *call, struct rmt_error *err);

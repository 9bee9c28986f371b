// SPDX-License-Identifier: MIT
/* How a holder makes way for a change of its GPU. Every call here needs the holder's lock. */
#pragma once

#include "lib/objects/context.h"

/* Whether all that it holds can be made again as it is: reservations that nobody has used. */
bool holder_can_step_aside(const struct rmt_context *context);
/*
 * Closes the GPU until the request of lib/host/aside.h has ended, and then makes each reservation
 * again, with the same id, handle and channel numbers. Returns false if that fails.
 */
bool holder_step_aside(struct rmt_context **context);

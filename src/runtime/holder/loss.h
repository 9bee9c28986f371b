// SPDX-License-Identifier: MIT
/* What a front does about a holder that ended while it held objects. */
#pragma once

#include "runtime/holder/holder_state.h"
#include "runtime/worker/caller.h"

/* An on_holder_lost for a struct caller. It says what is gone, and how to remake reservations. */
void tell_of_lost_holder(const struct lost_holder *lost, void *caller);
/*
 * Tells of lost holders, and makes the reservations again that a logout took. What was killed on
 * purpose stays gone. It does nothing for a caller that `skips_remake`.
 */
void holders_repair(struct caller *caller, int folder);

// SPDX-License-Identifier: MIT
/* What a holder writes down in case it is killed, and what a later command does about it. */
#pragma once

#include "command/invocation.h"
#include "runtime/holder/holder_state.h"

/* An on_holder_lost for an invocation: says what went, and how to make each reservation again. */
void tell_of_lost_holder(const struct lost_holder *lost, void *call);
/*
 * Tells of lost holders, and makes the reservations again that a logout took. What was killed on
 * purpose stays gone. A dry run does nothing.
 */
void holders_repair(struct invocation *call, int folder);

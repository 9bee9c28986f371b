// SPDX-License-Identifier: MIT
#pragma once

#include "runtime/holder/holder_state.h"

/* Makes SIGTERM note in `state` whether a logout sent it, before it ends the holder as usual. */
void holder_watch_for_logout(struct holder_state *state);

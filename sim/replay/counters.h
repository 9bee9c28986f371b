// SPDX-License-Identifier: MIT
/* Replaying the PCIe counters. */
#pragma once

#include "sim/replay/state.h"

/* Sets the counters in `params` so that they rise at the rate recorded up to this reply. */
int counters_advance(struct replay *replay, struct replay_entry *entry,
		     const struct replay_reply *reply, struct abi_view params);

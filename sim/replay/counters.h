// SPDX-License-Identifier: MIT
/* Replaying the PCIe counters. */
#pragma once

#include "sim/replay/state.h"

/* Raises the counters in the entry's current reply by the time that has passed since it. */
int counters_advance(struct replay *replay, struct replay_entry *entry,
		     const struct replay_reply *reply, struct abi_view params);

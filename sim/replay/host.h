// SPDX-License-Identifier: MIT
/* Replaying the host's files and device nodes. */
#pragma once

#include "sim/replay/state.h"

extern const struct sim_host replay_host;

/* Indexes the recorded paths. Returns false if memory runs out. */
bool host_build_tree(struct replay *replay);

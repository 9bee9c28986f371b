// SPDX-License-Identifier: MIT
/* The pipes through which an open node can be polled. */
#pragma once

#include "sim/supervisor/state.h"

void pipe_close(const struct supervisor *supervisor, struct sim_pipe *pipe);

// SPDX-License-Identifier: MIT
/* Reading a recording. */
#pragma once

#include "sim/replay/state.h"

/* Reads and checks the whole file, and sorts its entries by key. */
enum rmt_status entries_load(struct replay *replay, const char *path, struct rmt_error *err);

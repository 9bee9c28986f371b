// SPDX-License-Identifier: MIT
/* The heavier programs that rmtool executes, so that their libraries never slow its start. */
#pragma once

#include "lib/base/parts.h"

/* Replaces this process with the part, given `first` and then `words`. Returns only on failure. */
enum rmt_status program_execute(enum part part, const char *const *first, char *const *words,
				struct rmt_error *err);

// SPDX-License-Identifier: MIT
/* The totals of a run. */
#pragma once

#include "sim/supervisor/state.h"

/* Writes the totals so far as one line of JSON. */
void supervisor_write_stats(struct supervisor *supervisor, FILE *out);

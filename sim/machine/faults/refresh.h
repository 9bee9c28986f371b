// SPDX-License-Identifier: MIT
/* Steps that many kinds of fault have as their `change`. */
#pragma once

#include "sim/machine/faults/fault.h"

/* Brings the host tree up to date, with its processes. */
int fault_update_host(const struct fault *fault, struct rmt_error *err);
/* Calls sim_readings_change_pace(). */
int fault_change_pace(const struct fault *fault, struct rmt_error *err);

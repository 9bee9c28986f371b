// SPDX-License-Identifier: MIT
/* Our own capabilities do not tell, since those of a user namespace mean nothing to the driver. */
#pragma once

#include "lib/rm/object.h"

/* Asks the driver whether it takes this thread for an administrator. `rm` must be connected. */
enum rmt_status rm_ask_if_administrator(const struct rm *rm, bool *is_administrator,
					struct rmt_error *err);

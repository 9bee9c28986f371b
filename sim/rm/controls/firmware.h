// SPDX-License-Identifier: MIT
/* Where the firmware lies in video memory. */
#pragma once

#include "sim/rm/core/call.h"

/* The firmware's write-protected region; empty without GSP. */
struct drv_wpr {
	uint64_t start, end;
};

struct drv_wpr drv_wpr_of(const struct drv_call *call);

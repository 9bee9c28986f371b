// SPDX-License-Identifier: MIT
/* The object that tells whether confidential computing is on. */
#pragma once

#include "sim/rm/core/call.h"

extern const struct drv_kind drv_confidential_kind;
extern const struct drv_control_handler drv_confidential_controls[];

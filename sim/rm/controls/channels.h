// SPDX-License-Identifier: MIT
/* The object that exists only to take diagnostic controls about channels. */
#pragma once

#include "sim/rm/core/object.h"

extern const struct drv_kind drv_diagnostics_kind;

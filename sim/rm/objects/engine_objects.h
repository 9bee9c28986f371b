// SPDX-License-Identifier: MIT
/* The objects that give a channel its engines. */
#pragma once

#include "sim/rm/core/object.h"

extern const struct drv_kind drv_copy_kind, drv_graphics_kind, drv_debugger_kind;

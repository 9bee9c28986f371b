// SPDX-License-Identifier: MIT
/* The objects at the top of each tree. */
#pragma once

#include "sim/rm/core/object.h"

extern const struct drv_kind drv_client_kind, drv_device_kind, drv_subdevice_kind;

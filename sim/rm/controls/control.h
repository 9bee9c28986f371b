// SPDX-License-Identifier: MIT
/* The way from NV_ESC_RM_CONTROL to a control's handler. */
#pragma once

#include "sim/rm/core/call.h"

/* A control of this driver and its handler. Either is NULL if there is none. */
struct drv_route {
	const struct abi_control *control;
	const struct drv_control_handler *handler;
};

/* Pairs each handler with this driver's control of its name. Returns false if memory runs out. */
bool drv_routes_create(struct drv_model *model);
/* Checks a control as the driver does, and runs its handler. */
drv_status drv_control(struct drv_call *call);

// SPDX-License-Identifier: MIT
/* MIG's objects, and what MIG hides from a client that lacks them. */
#pragma once

#include "sim/rm/core/call.h"

extern const struct drv_kind drv_mig_monitor_kind, drv_mig_config_kind, drv_mig_subscription_kind;
extern const struct drv_control_handler drv_mig_controls[];

/* Whether MIG lets the client see the memory and processes of the whole GPU. */
bool drv_mig_monitors(const struct drv_call *call);
/* Whether call->object, a subdevice, has subscribed to the whole GPU. */
bool drv_mig_profiles(const struct drv_call *call);
/* Refuses a question about the whole GPU's engines if MIG hides them from call->object. */
drv_status drv_mig_check_engines(const struct drv_call *call);
drv_status drv_mig_check_instance(const struct drv_call *call);

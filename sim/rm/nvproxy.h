// SPDX-License-Identifier: MIT
/* gVisor's nvproxy, which stands between a sandbox's programs and the driver. */
#pragma once

#include "sim/rm/core/call.h"

/* nvproxy_lists.c. Each list ends with NULL. */

extern const char *const nvproxy_escapes[], *const nvproxy_classes[], *const nvproxy_controls[];

/* nvproxy.c */

/* Whether the proxy passes the ioctl on. If not, the ioctl fails with EINVAL. */
bool nvproxy_accepts(const struct drv_call *call);
/* Returns the status with which the proxy refuses the call, or DRV_OK if it passes it on. */
drv_status nvproxy_refusal(const struct drv_call *call);

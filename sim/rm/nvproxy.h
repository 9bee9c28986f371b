// SPDX-License-Identifier: MIT
/* gVisor's nvproxy, which stands between a sandbox's programs and the driver. */
#pragma once

#include "sim/rm/core/call.h"

/* nvproxy_lists.c. Each list ends with NULL. */

extern const char *const nvproxy_escapes[], *const nvproxy_classes[], *const nvproxy_controls[];

/* nvproxy.c */

/* False if the proxy fails the ioctl with EINVAL. */
bool nvproxy_accepts(const struct drv_call *call);
/* The status that the proxy answers with itself, or DRV_OK if the call goes on to the driver. */
drv_status nvproxy_refusal(const struct drv_call *call);

// SPDX-License-Identifier: MIT
/* The result of a call to the simulated driver. */
#pragma once

#include <stddef.h>

/* The name of one of the driver's status codes, or NULL for success. */
typedef const char *drv_status;
#define DRV_OK NULL
#define DRV_NOT_SUPPORTED "NV_ERR_NOT_SUPPORTED"
#define DRV_INVALID_ARGUMENT "NV_ERR_INVALID_ARGUMENT"
#define DRV_NO_PERMISSION "NV_ERR_INSUFFICIENT_PERMISSIONS"
#define DRV_INVALID_STATE "NV_ERR_INVALID_STATE"
#define DRV_NOT_FOUND "NV_ERR_OBJECT_NOT_FOUND"
#define DRV_NO_MEMORY "NV_ERR_NO_MEMORY"
#define DRV_NO_RESOURCES "NV_ERR_INSUFFICIENT_RESOURCES"

/*
 * Means that a fault chose the status, which is in the call's `injected_code`. Compare by address.
 */
extern const char drv_injected[];
/* Means that the call must wait and be tried again. Compare by address. */
extern const char drv_blocked[];

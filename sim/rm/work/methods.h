// SPDX-License-Identifier: MIT
/* Executing one method, on each of the engines. */
#pragma once

#include "sim/rm/work/access.h"

/* Executes one of the host's own methods, and passes any other to its engine. */
enum drv_step drv_host_execute(struct drv_channel *channel, struct drv_method method);
enum drv_step drv_copy_execute(struct drv_channel *channel, struct drv_method method);
enum drv_step drv_compute_execute(struct drv_channel *channel, struct drv_method method);
/* Kills the channel with the Xid of its copy engine. */
enum drv_step drv_copy_fail(struct drv_channel *channel, const char *cause);

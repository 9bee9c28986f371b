// SPDX-License-Identifier: MIT
/* What follows a channel's error. */
#pragma once

#include "sim/rm/objects/channel.h"

/* Logs an Xid, and ends the channel along with its group. */
__attribute__((format(printf, 3, 4))) void
drv_channel_kill(struct drv_channel *channel, const char *xid, const char *format, ...);
/* Kills the channel with the Xid of a page fault at this address. */
void drv_channel_page_fault(struct drv_channel *channel, const char *engine, uint64_t address,
			    const char *type, bool write);

// SPDX-License-Identifier: MIT
/* USERD: the memory in which a client and the GPU keep their places in a channel's ring. */
#pragma once

#include "sim/rm/objects/channel.h"

/* Returns GPPut: how far the client has filled the ring. */
uint32_t drv_userd_put(const struct drv_channel *channel);
/* Writes a member of USERD, on the chips that have more than GPPut. */
void drv_userd_report(const struct drv_channel *channel, const char *member, uint32_t value);
/* Reads GPPut, and lets the channel run if it has new work. */
void drv_channel_wake(struct drv_channel *channel);

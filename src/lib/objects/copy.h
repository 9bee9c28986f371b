// SPDX-License-Identifier: MIT
/* Copies between mapped memory, on a copy channel. */
#pragma once

#include "lib/objects/channel.h"

/* As rmt_channel_copy(), for a caller that knows its ranges to be mapped and not to overlap. */
enum rmt_status channel_copy_unchecked(struct rmt_channel *channel, uint64_t to, uint64_t from,
				       uint64_t size, uint64_t *ticket, struct rmt_error *err);

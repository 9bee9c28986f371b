// SPDX-License-Identifier: MIT
/* Decodes the driver's dump of its latest exchanges with the GSP firmware, a protobuf message. */
#pragma once

#include "lib/base/abi.h"
#include "lib/base/error.h"

enum {
	/* More than the driver keeps, so that a newer one with a longer memory still fits. */
	RPC_RING_CAPACITY = 512
};

struct rpc_entry {
	uint32_t function, sequence;
	uint32_t data[2]; /* of a control or an allocation: the command or class, and the size */
	uint64_t start_us, end_us; /* wall clock; the end is 0 while it is under way */
};

struct rpc_ring {
	size_t count;
	struct rpc_entry entries[RPC_RING_CAPACITY]; /* newest first */
};

struct rpc_history {
	struct rpc_ring calls, events;
};

/*
 * Decodes a dump. RMT_ERR_FAILED if it is malformed; RMT_ERR_NOT_SUPPORTED if it has no GSP part.
 */
enum rmt_status rpc_dump_decode(const struct abi *abi, const uint8_t *bytes, size_t size,
				struct rpc_history *out, struct rmt_error *err);

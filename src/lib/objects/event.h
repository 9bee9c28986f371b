// SPDX-License-Identifier: MIT
/* The GPU's events. The driver's queue has no bound, so we empty it into rings that do. */
#pragma once

#include "lib/objects/context.h"

enum {
	EVENT_RING_SIZE = 1024
};

struct subscription {
	struct index_entry by_index;
	uint32_t handle;
	uint64_t received, taken, dropped;
	uint32_t dropped_unreported;
	/* A holder's: it ends with the last command that waits, if none subscribed. */
	unsigned waiters;
	bool is_only_awaited;
	struct rmt_event ring[EVENT_RING_SIZE];
};

/* Takes a number or a name such as "RC_ERROR". A refusal names the nearest real ones. */
enum rmt_status event_parse(const struct abi *abi, const char *text, uint32_t *index,
			    struct rmt_error *err);
/* Without its family's prefix; "" if it has no name. */
const char *event_name(const struct abi *abi, uint32_t index);
/* Moves what has come into the rings. Never waits. */
enum rmt_status events_drain(struct rmt_context *context, struct rmt_error *err);
/* Fires the software event, index 0, for every listener on this GPU. */
enum rmt_status event_trigger(struct rmt_context *context, struct rmt_error *err);
void events_close(struct rmt_context *context);

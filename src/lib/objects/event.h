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
	/*
	 * In a holder, the commands that wait for this event. If none has subscribed to it, the
	 * subscription ends with the last of them.
	 */
	unsigned waiters;
	bool is_only_awaited;
	struct rmt_event ring[EVENT_RING_SIZE];
};

/* Parses an event's number, or a name such as "RC_ERROR". A refusal names the nearest real ones. */
enum rmt_status event_parse(const struct abi *abi, const char *text, uint32_t *index,
			    struct rmt_error *err);
/* Returns the event's name without its family's prefix, or "" if it has none. */
const char *event_name(const struct abi *abi, uint32_t index);
/* Moves the events in the driver's queue into their subscriptions' rings. It never waits. */
enum rmt_status events_drain(struct rmt_context *context, struct rmt_error *err);
/* Fires the software event, index 0, for every listener on this GPU. */
enum rmt_status event_trigger(struct rmt_context *context, struct rmt_error *err);
/* Ends every subscription of the context. */
void events_close(struct rmt_context *context);

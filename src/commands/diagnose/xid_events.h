// SPDX-License-Identifier: MIT
/* The Xids that the driver posts as events, less those that the kernel log has too. */
#pragma once

#include "command/invocation.h"
#include "lib/health/xid.h"

struct xid_events;

/* Starts a worker for each GPU that answers and never suspends. */
enum rmt_status xid_events_start(struct invocation *call, struct xid_events **out,
				 struct rmt_error *err);
/* Tells of an Xid from the log. */
void xid_events_note_logged(struct xid_events *events, const struct xid *xid);
/* Never waits. An event is held back until the log has had time to tell of it. */
bool xid_events_next(struct xid_events *events, struct xid *xid);
/* Accepts NULL. */
void xid_events_stop(struct xid_events *events);

// SPDX-License-Identifier: MIT
/* The Xids that the driver posts as events, less those that the kernel log has too. */
#pragma once

#include "lib/health/xid.h"
#include "runtime/worker/caller.h"

struct xid_events;

/* Starts a worker for each GPU that answers and never suspends. */
enum rmt_status xid_events_start(struct caller *caller, struct xid_events **out,
				 struct rmt_error *err);
/* Notes an Xid from the log, so that its event is left out. */
void xid_events_note_logged(struct xid_events *events, const struct xid *xid);
/* Takes the next event, without waiting. One is held back until the log has had time to show it. */
bool xid_events_next(struct xid_events *events, struct xid *xid);
/* Ends the workers and frees `events`, which may be NULL. */
void xid_events_stop(struct xid_events *events);

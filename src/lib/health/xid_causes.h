// SPDX-License-Identifier: MIT
/* Remembers each device's recent errors, to tie an Xid to its cause and give it its remedy. */
#pragma once

#include "lib/health/xid.h"

enum {
	/* A log with more hosts and devices than this makes it forget them all, and start anew. */
	MOST_REMEMBERED_DEVICES = 1 << 21
};

/* Start it zeroed. It takes memory only for the devices that have an error. */
struct xid_causes {
	void *hosts; /* a tree of tsearch() */
	size_t count; /* of hosts and devices */
	bool has_forgotten; /* there were too many, or memory ran out */
	bool has_guessed; /* a cause rests on the order of lines that have no time */
};

/* Sets the Xid's cause and remedy. Returns false if its line only continues the previous error. */
bool xid_causes_add(struct xid_causes *causes, struct xid *xid);
/*
 * Remembers the address in `note` for the bus loss that follows. Of the three lines that report
 * one, only the first has the address.
 */
void xid_causes_announce(struct xid_causes *causes, const struct xid *note);
/* Forgets a host's errors. Call it when that host loads the driver, which ends every cause. */
void xid_causes_forget_host(struct xid_causes *causes, const char *name);
void xid_causes_free(struct xid_causes *causes);

// SPDX-License-Identifier: MIT
/* Xids counted by host, device and code, in a table that grows with a fleet's log. */
#pragma once

#include "lib/base/error.h"
#include "lib/health/xid.h"

enum {
	MOST_SUMMARY_ROWS = 1000000
};

/* Start it zeroed. */
struct xid_summary {
	void *tree; /* of tsearch() */
	size_t count;
	struct summary_row *first, *last; /* in the order of their first Xids */
	const struct summary_row *named; /* one that has a host */
	bool has_several_hosts;
};

enum rmt_status xid_summary_add(struct xid_summary *summary, const struct xid *xid,
				struct rmt_error *err);
/* Gives the Xid that stands for a row, and how many it counts. Returns the next row, or NULL. */
const struct summary_row *xid_summary_read(const struct summary_row *row, struct xid *xid,
					   uint64_t *count);
void xid_summary_free(struct xid_summary *summary);

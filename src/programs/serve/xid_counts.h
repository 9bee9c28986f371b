// SPDX-License-Identifier: MIT
/* Counts the Xids that are newer than the server. */
#pragma once

#include "lib/health/node.h"
#include "programs/serve/snapshot.h"

/* Start it zeroed. */
struct xid_counts {
	bool has_caught_up, has_said_unknown;
	uint64_t old_counts[HISTORY_SIZE]; /* of each tally, when the log was first read */
};

/* Notes which Xids are older than the server. Call it after each monitor_snapshot(). */
void xid_counts_update(struct xid_counts *counts, const struct node *node);
/* Returns whether the kernel log has been read to its end. */
bool xid_counts_are_known(const struct node *node);
/* Updates the GPU's count and latest time of each Xid code. */
void xid_counts_fill(const struct xid_counts *counts, const struct xid_history *history,
		     struct gpu_snapshot *gpu);

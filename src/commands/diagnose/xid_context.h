// SPDX-License-Identifier: MIT
/* What this machine can add to the rows of live Xids: the GPU's index, and the process's job. */
#pragma once

#include "command/invocation.h"
#include "lib/health/xid.h"

/* Start it zeroed. */
struct xid_context {
	struct inventory inventory;
	int64_t next_scan;
	size_t count, capacity;
	struct awaited_job *awaited; /* for the rows that are not yet written */
};

extern const struct field xid_context_fields[];

/* It opens and wakes no GPU, and leaves a gap where the driver does not answer in time. */
void xid_context_add(struct xid_context *context, struct invocation *call, struct row *row,
		     const struct xid *xid);
/* Looks up the jobs of the rows so far, in one worker. Call it before they are written. */
enum rmt_status xid_context_finish(struct xid_context *context, struct invocation *call,
				   struct rmt_error *err);
void xid_context_free(struct xid_context *context);

// SPDX-License-Identifier: MIT
/* What this machine can add to the rows of live Xids: the GPU's index, and the process's job. */
#pragma once

#include "command/invocation.h"
#include "lib/health/xid.h"

/* The GPUs as they were last listed. Zeroed, it lists them at its first use. */
struct xid_context {
	struct inventory inventory;
	int64_t next_scan;
};

extern const struct field xid_context_fields[];

/* Sets the GPU's index, unless the driver does not answer in time. It opens and wakes no GPU. */
void xid_set_index(struct xid_context *context, struct invocation *call, struct row *row,
		   const struct xid *xid);
/* Sets the jobs of the rows that are not yet written. One worker looks them all up. */
enum rmt_status xid_set_jobs(struct invocation *call, struct rmt_error *err);

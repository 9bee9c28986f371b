// SPDX-License-Identifier: MIT
/* Judges a GPU from facts that are already gathered. Nothing here touches the machine. */
#pragma once

#include "lib/health/finding.h"
#include "lib/health/gpu_checks.h"
#include "lib/health/history.h"
#include "lib/health/peer_check.h"

/* Adds a finding for each check. A NULL `xids` or `peers` leaves out the checks that need it. */
void gpu_check(const struct view *view, const struct xid_history *xids, const struct peers *peers,
	       struct findings *out);

/* Judges whether the GPU is there and answers. `xids` may be NULL. */
void response_check(const struct view *view, const struct xid_history *xids,
		    struct finding *finding);
void loss_conclude(enum loss loss, struct finding *finding);
/* Judges the Xids of one GPU, or with a NULL address those of all NVSwitches. */
void xids_check(const struct xid_history *xids, const struct pci_address *address,
		struct finding *finding);
/* Judges logged failures without an Xid: one GPU's, or with a NULL address those that name none. */
void failure_lines_check(const struct xid_history *xids, const struct pci_address *address,
			 struct finding *finding);

/* Whether the driver itself says that a GPU needs a reset. */
enum reset_need {
	RESET_UNKNOWN,
	RESET_NOT_NEEDED,
	RESET_NEEDED,
};
enum reset_need reset_need_of(const struct view *view);

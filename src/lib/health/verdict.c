// SPDX-License-Identifier: MIT
#include "lib/health/verdict.h"

#include "lib/health/reading_facts.h"

enum reset_need reset_need_of(const struct view *view)
{
	const int64_t drain_peers = 3, recover_imex = 5;
	enum rmt_field field = recovery_field(view);
	int64_t value = value_of(view, field);
	/* These two actions end without a reset. */
	if (!has(view, field) ||
	    (field == RMT_RECOVERY_ACTION && (value == drain_peers || value == recover_imex)))
		return RESET_UNKNOWN;
	return value ? RESET_NEEDED : RESET_NOT_NEEDED;
}

void gpu_check(const struct view *view, const struct xid_history *xids, const struct peers *peers,
	       struct findings *out)
{
	const struct pci_address *address = &view->gpu.address;
	out->count = 0;
	struct finding *response = findings_add(out, "response");
	response_check(view, xids, response);
	if (xids) {
		xids_check(xids, address, findings_add(out, "xid"));
		/* The response check has explained a failed start already. */
		if (view->gpu.state != RMT_STATE_LOST)
			failure_lines_check(xids, address, findings_add(out, "log"));
	}
	readings_check(view, response, out);
	if (peers)
		peers_check(peers, view, findings_add(out, "peers"));
}

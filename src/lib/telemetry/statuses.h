// SPDX-License-Identifier: MIT
/* The values of the fields that hold a status, whichever source gives them. */
#pragma once

#include "lib/base/util.h"
#include "lib/telemetry/reading.h"

enum reset_status {
	RESET_NONE,
	RESET_REQUIRED,
	RESET_AFTER_DRAIN,
};

static inline enum reset_status reset_status_of(bool needs_reset, bool needs_drain)
{
	return needs_reset ? RESET_REQUIRED : needs_drain ? RESET_AFTER_DRAIN : RESET_NONE;
}

enum repair_status {
	REPAIR_NONE,
	REPAIR_PENDING,
	REPAIR_IMPOSSIBLE,
};

enum fabric_state {
	FABRIC_NOT_STARTED = 1,
	FABRIC_IN_PROGRESS,
	FABRIC_JOINED,
	FABRIC_REFUSED,
};

/* The numbers of the bits of RMT_FABRIC_FAULTS. */
enum fabric_fault {
	FABRIC_BANDWIDTH_DEGRADED,
	FABRIC_ROUTE_RECOVERING,
	FABRIC_ROUTE_UNHEALTHY,
	FABRIC_ACCESS_TIMED_OUT,
	FABRIC_MISCONFIGURED,
	FABRIC_NO_PARTITION,
	FABRIC_LIMITED, /* only where no other bit says why */
	FABRIC_UNHEALTHY, /* likewise */
	FABRIC_FAULT_COUNT
};

/* Peer traffic still flows under these, as the driver's own summary has it. */
#define FABRIC_MILD_FAULTS \
	(BIT(FABRIC_BANDWIDTH_DEGRADED) | BIT(FABRIC_ROUTE_RECOVERING) | BIT(FABRIC_LIMITED))

/* The fabric manager's answer to the GPU. NVML passes it on with RM's numbers. */
struct fabric_probe {
	unsigned state;
	bool has_failed;
	uint32_t health_mask;
	unsigned health_summary;
	bool has_clique;
	uint32_t clique;
	int nvml_status; /* only NVML sets it */
};

/* Sets the fabric's fields that the probe gives. */
void fabric_put(struct rmt_reading *reading, const struct fabric_probe *probe,
		enum rmt_origin origin);

// SPDX-License-Identifier: MIT
#include "lib/telemetry/statuses.h"

#include "lib/base/util.h"
#include "lib/rm/driver.h"

/* Drivers have only added to the health mask, so the newest table serves for all. */
static uint64_t number(const char *name)
{
	return abi_const(rm_newest_abi(), name);
}

/* The parts of the health mask that say yes, no or nothing. */
static const struct {
	enum rmt_field field;
	const char *bits, *yes, *no;
	enum fabric_fault fault;
	bool is_good; /* "no" is the fault */
} flags[] = {
	{ RMT_FABRIC_BANDWIDTH_DEGRADED, "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_FALSE", FABRIC_BANDWIDTH_DEGRADED },
	{ RMT_FABRIC_ROUTE_RECOVERING, "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_ROUTE_UPDATE",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_ROUTE_UPDATE_TRUE",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_ROUTE_UPDATE_FALSE", FABRIC_ROUTE_RECOVERING },
	{ RMT_FABRIC_ROUTE_UNHEALTHY, "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_CONNECTION_UNHEALTHY",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_CONNECTION_UNHEALTHY_TRUE",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_CONNECTION_UNHEALTHY_FALSE", FABRIC_ROUTE_UNHEALTHY },
	{ RMT_FABRIC_ACCESS_TIMED_OUT, "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_ACCESS_TIMEOUT_RECOVERY",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_ACCESS_TIMEOUT_RECOVERY_TRUE",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_ACCESS_TIMEOUT_RECOVERY_FALSE",
	  FABRIC_ACCESS_TIMED_OUT },
	{ RMT_FABRIC_PARTITION_ASSIGNED, "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_PARTITION_ASSIGNED",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_PARTITION_ASSIGNED_TRUE",
	  "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_PARTITION_ASSIGNED_FALSE", FABRIC_NO_PARTITION,
	  true },
};

static uint64_t misconfiguration_in(uint32_t mask)
{
	return abi_bits_get(rm_newest_abi(),
			    "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION", mask);
}

static uint64_t faults_in_mask(uint32_t mask)
{
	uint64_t faults = 0;
	for (size_t i = 0; i < COUNT(flags); i++)
		if (abi_bits_get(rm_newest_abi(), flags[i].bits, mask) ==
		    number(flags[i].is_good ? flags[i].no : flags[i].yes))
			faults |= BIT(flags[i].fault);
	if (misconfiguration_in(mask) >
	    number("NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE"))
		faults |= BIT(FABRIC_MISCONFIGURED);
	return faults;
}

static uint64_t faults_of(const struct fabric_probe *probe)
{
	uint64_t faults = faults_in_mask(probe->health_mask);
	if (probe->health_summary == number("NV2080_CTRL_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY") &&
	    !(faults & ~FABRIC_MILD_FAULTS))
		return faults | BIT(FABRIC_UNHEALTHY);
	bool is_limited = probe->health_summary ==
			  number("NV2080_CTRL_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY");
	return is_limited && !faults ? BIT(FABRIC_LIMITED) : faults;
}

/* In the summary and in each part of the mask, 0 means that the platform does not tell. */
static void put_details(struct rmt_reading *reading, const struct fabric_probe *probe,
			enum rmt_origin origin)
{
	int64_t now = clock_now();
	int64_t misconfiguration = (int64_t)misconfiguration_in(probe->health_mask);
	if (probe->has_clique)
		reading_put(reading, RMT_FABRIC_CLIQUE_ID, probe->clique, origin, now);
	if (probe->health_summary)
		reading_put(reading, RMT_FABRIC_HEALTH, probe->health_summary, origin, now);
	if (misconfiguration)
		reading_put(reading, RMT_FABRIC_MISCONFIGURATION, misconfiguration, origin, now);
	for (size_t i = 0; i < COUNT(flags); i++) {
		uint64_t answer = abi_bits_get(rm_newest_abi(), flags[i].bits, probe->health_mask);
		if (answer)
			reading_put(reading, flags[i].field, answer == number(flags[i].yes), origin,
				    now);
	}
}

void fabric_put(struct rmt_reading *reading, const struct fabric_probe *probe,
		enum rmt_origin origin)
{
	enum fabric_state state = probe->has_failed ? FABRIC_REFUSED : FABRIC_JOINED;
	if (probe->state == number("NV2080_CTRL_GPU_FABRIC_PROBE_STATE_UNSUPPORTED"))
		return;
	if (probe->state == number("NV2080_CTRL_GPU_FABRIC_PROBE_STATE_NOT_STARTED")) {
		state = FABRIC_NOT_STARTED;
	} else if (probe->state == number("NV2080_CTRL_GPU_FABRIC_PROBE_STATE_IN_PROGRESS")) {
		state = FABRIC_IN_PROGRESS;
	} else if (probe->state != number("NV2080_CTRL_GPU_FABRIC_PROBE_STATE_COMPLETE")) {
		reading_fail(reading, FABRIC_FIELDS, RMT_ERR_FAILED);
		return;
	}
	reading_put(reading, RMT_FABRIC_STATE, state, origin, clock_now());
	/* The rest of the answer is valid only after a success. Until then no fault is known. */
	reading_put(reading, RMT_FABRIC_FAULTS,
		    state == FABRIC_JOINED ? (int64_t)faults_of(probe) : 0, origin, clock_now());
	if (state == FABRIC_JOINED)
		put_details(reading, probe, origin);
	/* RM has other codes for the cause of a failure. This gap has NVML asked for its own. */
	if (state == FABRIC_REFUSED && origin != RMT_FROM_NVML)
		reading_set_gaps(reading, FIELD(FABRIC_STATUS), RMT_GAP_READ_ERROR);
	else if (state >= FABRIC_JOINED)
		reading_put(reading, RMT_FABRIC_STATUS, probe->nvml_status, origin, clock_now());
}

// SPDX-License-Identifier: MIT
/* The checks of PCIe, NVLink and the fabric. docs/diagnose/checks.md gives each limit's source. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/health/reading_facts.h"
#include "lib/telemetry/statuses.h"

#define CHECK_THE_SLOT "check the slot's lanes, the riser and the seating of the card"
#define CHECK_THE_FABRIC "check the fabric manager, then reset the GPU"

enum {
	BUSY_PERCENT = 50,
	HALF_SLOT = 8, /* lanes */
	/* Over a short time, fewer PCIe errors than this are no evidence of a rate. */
	FEWEST_PCIE_ERRORS = 5,
	FAILING_NVLINK_ERRORS_A_SECOND = 100,
	LINKS_OF_THREE_BRIDGES = 12,
};

static double seconds_of(struct rise rise)
{
	return (double)rise.duration / SECOND;
}

static void note_rise(struct finding *finding, enum rmt_field counter, struct rise rise)
{
	finding_note(finding, "%s rose by %" PRId64 " in %.1f s", rmt_field_name(counter),
		     rise.count, seconds_of(rise));
}

/* PCIe allows one bad bit in 10^12. */
static double allowed_pcie_errors_a_second(const struct view *view)
{
	static const double gigabits[] = { 2.5, 5, 8, 16, 32, 64 };
	size_t generation = value_of(view, RMT_PCIE_GENERATION_MAX);
	int64_t lanes = has(view, RMT_PCIE_WIDTH_MAX) ? value_of(view, RMT_PCIE_WIDTH_MAX) : 16;
	return gigabits[MIN(generation - 1, COUNT(gigabits) - 1)] * (double)lanes / 1000;
}

static void check_pcie_errors(const struct view *view, struct finding *finding)
{
	FOR_EACH_FIELD(counter, FIELD(PCIE_REPLAYS) | FIELD(PCIE_CORRECTED_ERRORS)) {
		struct rise rise = view->rises.of[link_counter(counter)];
		if (rise.count < FEWEST_PCIE_ERRORS ||
		    (double)rise.count <= allowed_pcie_errors_a_second(view) * seconds_of(rise))
			continue;
		finding_raise(finding, VERDICT_WARN, "PCIe errors are rising", CHECK_THE_SLOT);
		note_rise(finding, counter, rise);
	}
	struct rise uncorrected = view->rises.of[link_counter(RMT_PCIE_UNCORRECTED_ERRORS)];
	int64_t total = value_of(view, RMT_PCIE_UNCORRECTED_ERRORS);
	/* A counter that is full cannot rise. */
	if (uncorrected.count || total >= UINT8_MAX) {
		finding_raise(finding, VERDICT_WARN, "its PCIe link has uncorrected errors",
			      CHECK_THE_SLOT);
		finding_note(finding, "%" PRId64 " uncorrected, %" PRId64 " of them new", total,
			     uncorrected.count);
	}
	if (!has(view, RMT_PCIE_REPLAYS) && !lacks(view, RMT_PCIE_REPLAYS))
		can_judge(view, FIELD(PCIE_CORRECTED_ERRORS), "PCIe errors", finding);
}

/* Light work leaves a GPU in the slower P-states, which lower the link to save power. */
static bool is_under_load(const struct view *view)
{
	int64_t use = value_of(view, RMT_GPU_UTILIZATION_PERCENT);
	/* Under MIG there is no utilisation. */
	bool works = has(view, RMT_GPU_UTILIZATION_PERCENT)
			     ? use > 0
			     : !(value_of(view, RMT_CLOCKS_EVENT_REASONS) & REASON_GPU_IDLE);
	return use >= BUSY_PERCENT || (is_in_fast_pstate(view) && works);
}

static void check_pcie_link(const struct view *view, struct finding *finding)
{
	if (!can_judge(view, FIELDS(PCIE_GENERATION, PCIE_WIDTH_MAX), "PCIe link", finding))
		return;
	int64_t generation = value_of(view, RMT_PCIE_GENERATION);
	int64_t width = value_of(view, RMT_PCIE_WIDTH);
	int64_t fastest = value_of(view, RMT_PCIE_GENERATION_MAX);
	int64_t widest = value_of(view, RMT_PCIE_WIDTH_MAX);
	finding_note(finding, "PCIe Gen%" PRId64 " x%" PRId64 " of Gen%" PRId64 " x%" PRId64,
		     generation, width, fastest, widest);
	if (generation >= fastest && width >= widest)
		return;
	/* A link that exceeds its port shows that the port is a virtual machine's, and tells
	 * nothing. */
	if ((generation >= fastest || generation == value_of(view, RMT_PCIE_PORT_GENERATION)) &&
	    (width >= widest || width == value_of(view, RMT_PCIE_PORT_WIDTH)))
		finding_note(finding, "its port allows no more");
	else if (value_of(view, RMT_C2C_ENABLED))
		finding_note(finding, "C2C carries the data");
	else if (is_under_load(view) && generation >= fastest && width == HALF_SLOT &&
		 !has(view, RMT_PCIE_PORT_WIDTH))
		finding_raise(finding, VERDICT_UNKNOWN,
			      "its PCIe link has 8 lanes, and its port is hidden",
			      "none if the slot has 8 lanes, as in many virtual machines");
	else if (is_under_load(view))
		finding_raise(finding, VERDICT_WARN, "PCIe link degraded under load",
			      CHECK_THE_SLOT);
	else if (has(view, RMT_PSTATE) || has(view, RMT_GPU_UTILIZATION_PERCENT))
		finding_note(finding, "not under load, so the link may be saving power");
	else
		finding_raise(finding, VERDICT_UNKNOWN, "PCIe link is low at an unknown load",
			      "check again under load");
}

void pcie_check(const struct view *view, struct finding *finding)
{
	/* An integrated GPU reports a placeholder. */
	if (value_of(view, RMT_MEM_SHARED_WITH_SYSTEM)) {
		finding_note(finding, "integrated, with memory shared with the system");
		return;
	}
	check_pcie_link(view, finding);
	check_pcie_errors(view, finding);
}

static bool is_named(const struct view *view, const char *const *marks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcasestr(name_of(view), marks[i]))
			return true;
	return false;
}

/* Such boards wire GPU to GPU, and one with fewer than eight leaves some links with no far end. */
static bool is_in_a_mesh(const struct view *view)
{
	static const char *const marks[] = { "SXM2", "DGXS" };
	return is_named(view, marks, COUNT(marks));
}

/* On a plug-in card the links lead to bridges, and any of those may be left off. */
static bool takes_bridges(const struct view *view)
{
	static const char *const marks[] = { "PCIe", " NVL",   "RTX",	"Quadro", "TITAN", "A30",
					     "A40",  "Active", "AX800", "A100X",  "CMP" };
	/* Only chips with HBM come as modules for a baseboard. */
	return (has(view, RMT_COMPUTE_CAPABILITY) && !has_hbm(view)) ||
	       is_named(view, marks, COUNT(marks));
}

/*
 * A link that is down although something is at its far end has failed. One that senses nothing may
 * be unused or cut, and only the kind of board tells which.
 */
static void judge_links_down(const struct view *view, struct finding *finding)
{
	int64_t active = value_of(view, RMT_NVLINK_ACTIVE_LINKS);
	int64_t failed = MAX(value_of(view, RMT_NVLINK_CONNECTED_LINKS) - active, 0);
	if (failed)
		finding_note(finding, "%" PRId64 " down although connected", failed);
	if (!failed && !active && view->gpu.is_alone)
		finding_note(finding,
			     "as on a host's only GPU of its model, which has no peer to link to");
	else if (!failed && active && is_in_a_mesh(view))
		finding_note(finding, "as on a board that wires only some of them");
	else if (!takes_bridges(view))
		finding_raise(finding, VERDICT_FAIL, "NVLinks are down", CHECK_THE_FABRIC);
	else if (!failed && !active)
		finding_note(finding, "as on a card with no bridge");
	else if (!failed && active == LINKS_OF_THREE_BRIDGES)
		finding_note(finding, "as on a card whose three bridges are all fitted");
	else
		finding_raise(finding, VERDICT_WARN, "NVLinks are down",
			      "check that every bridge is fitted and seated");
}

static void check_nvlink_errors(const struct view *view, struct finding *finding)
{
	struct rise rise = view->rises.of[link_counter(RMT_NVLINK_ERRORS)];
	if (!can_judge(view, FIELD(NVLINK_ERRORS), "NVLink errors", finding) || !rise.count)
		return;
	bool fails =
		(double)rise.count >= FAILING_NVLINK_ERRORS_A_SECOND * MAX(seconds_of(rise), 0.5);
	finding_raise(finding, fails ? VERDICT_FAIL : VERDICT_WARN, "NVLink errors are rising",
		      "reset the GPU when it is free; if they go on, have its links checked");
	note_rise(finding, RMT_NVLINK_ERRORS, rise);
}

void nvlinks_check(const struct view *view, struct finding *finding)
{
	if (!can_judge(view, FIELD(NVLINK_LINKS) | FIELD(NVLINK_ACTIVE_LINKS), "NVLink", finding))
		return;
	int64_t links = value_of(view, RMT_NVLINK_LINKS);
	int64_t active = value_of(view, RMT_NVLINK_ACTIVE_LINKS);
	finding_note(finding, "%" PRId64 " of %" PRId64 " NVLinks up", active, links);
	if (active < links)
		judge_links_down(view, finding);
	if (active)
		check_nvlink_errors(view, finding);
}

static void judge_fabric_faults(uint64_t faults, struct finding *finding)
{
	static const char *const words[FABRIC_FAULT_COUNT] = {
		[FABRIC_BANDWIDTH_DEGRADED] = "degraded bandwidth",
		[FABRIC_ROUTE_RECOVERING] = "route recovery in progress",
		[FABRIC_ROUTE_UNHEALTHY] = "an unhealthy route",
		[FABRIC_ACCESS_TIMED_OUT] = "recovery from an access timeout",
		[FABRIC_MISCONFIGURED] = "an incorrect configuration",
		[FABRIC_NO_PARTITION] = "no partition assigned",
		[FABRIC_LIMITED] = "limited capacity",
		[FABRIC_UNHEALTHY] = "unhealthy",
	};
	FOR_EACH_BIT(fault, faults & (BIT(FABRIC_FAULT_COUNT) - 1))
		finding_note(finding, "%s", words[fault]);
	if (faults & ~FABRIC_MILD_FAULTS)
		finding_raise(finding, VERDICT_FAIL, "the NVLink fabric is unhealthy",
			      CHECK_THE_FABRIC);
	else if (faults)
		finding_raise(finding, VERDICT_WARN, "the NVLink fabric is degraded",
			      "read the fabric manager's log, and check the switches and cables");
}

void fabric_check(const struct view *view, struct finding *finding)
{
	if (!can_judge(view, FABRIC_FIELDS, "NVLink fabric", finding))
		return;
	int64_t state = value_of(view, RMT_FABRIC_STATE);
	if (state == FABRIC_JOINED) {
		finding_note(finding, "in the fabric");
		judge_fabric_faults(value_of(view, RMT_FABRIC_FAULTS), finding);
	} else if (view->is_registering) {
		finding_raise(finding, VERDICT_UNKNOWN,
			      "it has just started, and is registering with the fabric manager",
			      "check again");
	} else if (state == FABRIC_REFUSED) {
		finding_raise(finding, VERDICT_FAIL,
			      "it failed to register with the fabric manager",
			      "read the fabric manager's log, then reset the GPU and restart the "
			      "manager");
		finding_note(finding, "its registration ended with an error");
	} else {
		finding_raise(finding, VERDICT_FAIL, "it is not registered with the fabric manager",
			      "start the fabric manager, at the driver's version");
		finding_note(finding, "its registration %s",
			     state == FABRIC_IN_PROGRESS ? "is still in progress"
							 : "has not started");
	}
}

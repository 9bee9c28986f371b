// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/reading_facts.h"
#include "lib/telemetry/statuses.h"
#include "lib/vendor/nvml.h"

#define DRAIN_AND_RESET "let its work end, then reset the GPU"

bool lacks(const struct view *view, enum rmt_field field)
{
	/* Where NVML alone serves, a library without the call is older than the feature. */
	bool is_too_old = view->reading.gap[field] == RMT_GAP_NO_SOURCE &&
			  has_field(RM_DECIDES_FIELDS, field) && !*view->driver_version &&
			  !view->nvml_error.status;
	return view->reading.gap[field] == RMT_GAP_NOT_SUPPORTED || is_too_old;
}

bool can_judge(const struct view *view, field_set fields, const char *what, struct finding *finding)
{
	bool has_all = true;
	FOR_EACH_FIELD(field, fields) {
		enum rmt_gap gap = view->reading.gap[field];
		has_all &= gap == RMT_GAP_NONE;
		if (gap == RMT_GAP_NONE || lacks(view, field))
			continue;
		bool needs_nvml = gap == RMT_GAP_NO_SOURCE && view->nvml_error.status;
		finding_raise(finding, VERDICT_UNKNOWN,
			      formatted("%s could not be read", what).text,
			      needs_nvml ? "check again when NVML works" : "run rmtool selftest");
		finding_note(finding, "%s: %s", rmt_field_name(field), rmt_gap_name(gap));
		if (needs_nvml)
			finding_note(finding, "%s", view->nvml_error.message);
		return false;
	}
	if (!has_all)
		finding_note(finding, "%s: not supported", what);
	return has_all;
}

static void check_slowdown(const struct view *view, struct finding *finding)
{
	if (!can_judge(view, FIELD(CLOCKS_EVENT_REASONS), "slowdown reasons", finding))
		return;
	uint64_t reasons = value_of(view, RMT_CLOCKS_EVENT_REASONS);
	if ((reasons & THERMAL_REASONS) && (reasons & REASON_POWER_BRAKE))
		finding_conclude(finding, VERDICT_WARN, "thermal and power brake slowdown",
				 "check the cooling and the power supply");
	else if (reasons & THERMAL_REASONS)
		finding_conclude(finding, VERDICT_WARN, "thermal slowdown", CHECK_THE_COOLING);
	else if (reasons & REASON_POWER_BRAKE)
		finding_conclude(finding, VERDICT_WARN, "power brake slowdown",
				 "check the power supply and its cables");
	else if (reasons & REASON_HW_SLOWDOWN)
		finding_conclude(finding, VERDICT_WARN, "hardware slowdown",
				 "check the cooling and the power supply");
	if (finding->verdict == VERDICT_OK)
		finding_note(finding, "no slowdown");
	else
		finding_note(finding, "clock event reasons are 0x%" PRIx64, reasons);
	if (has(view, RMT_TEMPERATURE_C))
		finding_note(finding, "%" PRId64 " C", value_of(view, RMT_TEMPERATURE_C));
}

/* Both last until the recovery is done, however old the Xid that caused them. */
static void check_recovery(const struct view *view, struct finding *finding)
{
	/* By the value of RMT_RECOVERY_ACTION. */
	const char *const actions[] = {
		[1] = remedy_text(REMEDY_RESET_GPU),
		[2] = remedy_text(REMEDY_RESTART_MACHINE),
		[3] = remedy_text(REMEDY_DRAIN_PEERS),
		[4] = DRAIN_AND_RESET,
		[5] = remedy_text(REMEDY_RECOVER_IMEX),
		[6] = "reset the GPU's PCIe bus",
		[7] = remedy_text(REMEDY_RESTART_MACHINE),
	};
	uint64_t action = value_of(view, RMT_RECOVERY_ACTION);
	int64_t reset = value_of(view, RMT_RESET_STATUS);
	if (action) {
		finding_note(finding, "its recovery action is %" PRIu64, action);
		finding_conclude(finding, VERDICT_FAIL, "the driver asks for recovery",
				 action < COUNT(actions) ? actions[action]
							 : "see Xid 154 in rmtool xid list");
	} else if (reset) {
		finding_note(finding, "its reset status is %" PRId64, reset);
		finding_conclude(finding, VERDICT_FAIL, "the driver asks for recovery",
				 reset == RESET_AFTER_DRAIN ? DRAIN_AND_RESET
							    : remedy_text(REMEDY_RESET_GPU));
	} else if (can_judge(view, field_bit(recovery_field(view)), "the need for recovery",
			     finding)) {
		finding_note(finding, "no recovery needed");
	}
}

/* NVML names these faults instead of opening the GPU or answering a query. */
static void check_nvml(const struct view *view, struct finding *finding)
{
	const struct {
		int code;
		enum verdict verdict;
		const char *cause, *action;
	} diagnoses[] = {
		{ NVML_NO_POWER, VERDICT_FAIL, "a power cable is loose or missing",
		  "turn the machine off, and check the GPU's power cables" },
		{ NVML_NO_INTERRUPTS, VERDICT_FAIL, "its interrupts do not arrive",
		  "check the board's and the kernel's IRQ and MSI settings, then restart the "
		  "machine" },
		{ NVML_NEEDS_RESET, VERDICT_FAIL, "NVML asks for a reset",
		  remedy_text(REMEDY_RESET_GPU) },
		{ NVML_BAD_INFOROM, VERDICT_WARN, "its infoROM is corrupted",
		  "have the vendor restore the infoROM, which holds the memory's history" },
		{ NVML_DENIED, VERDICT_UNKNOWN, "NVML denies access to it",
		  "check again as a user who may open the GPU" },
	};
	int code = view_diagnosis(view);
	if (!code && view->nvml_error.status == RMT_ERR_NOT_FOUND)
		code = (int)view->nvml_error.code;
	for (size_t i = 0; i < COUNT(diagnoses); i++) {
		if (diagnoses[i].code != code)
			continue;
		finding_conclude(finding, diagnoses[i].verdict, diagnoses[i].cause,
				 diagnoses[i].action);
		finding_note(finding, "NVML says %s", nvml_result_name(code));
	}
}

void readings_check(const struct view *view, const struct finding *response, struct findings *out)
{
	static const struct {
		const char *name;
		void (*run)(const struct view *view, struct finding *finding);
	} checks[] = {
		/* Of equal verdicts the first is shown, so causes go before their effects. */
		{ "remap", remap_check },	{ "wear", wear_check },
		{ "ecc", ecc_check },		{ "fabric", fabric_check },
		{ "nvlink", nvlinks_check },	{ "mem_temperature", memory_temperature_check },
		{ "slowdown", check_slowdown }, { "pcie", pcie_check },
		{ "recovery", check_recovery }, { "nvml", check_nvml },
	};
	for (size_t i = 0; i < COUNT(checks); i++) {
		struct finding *finding = findings_add(out, checks[i].name);
		if (is_readable(view))
			checks[i].run(view, finding);
		else
			finding_conclude(finding, VERDICT_UNKNOWN, response->cause,
					 response->action);
	}
}

// SPDX-License-Identifier: MIT
#include "lib/health/host_checks.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/vendor/nvml.h"

static bool is_passed_through(const struct stray_card *card)
{
	return strstr(card->driver, "vfio") || strcmp(card->driver, "pci-stub") == 0;
}

static void conclude_unbound(const struct host_facts *facts, const struct stray_card *card,
			     const struct xid_history *xids, struct finding *finding)
{
	const struct failure_line *line =
		failure_lines_explain(&xids->lines, STAGE_PROBE, &card->address);
	/* A probe that failed before the driver last had the GPU explains nothing. */
	if (line && line->uptime >= history_time_of(xids, card->address, EVENT_LISTED))
		failure_line_conclude(line, VERDICT_FAIL, finding);
	else
		finding_conclude(
			finding, VERDICT_FAIL, "on the bus, but no driver is bound",
			*facts->driver_version
				? "write its address to /sys/bus/pci/drivers/nvidia/bind, "
				  "and look for NVRM in the kernel log"
				: "run modprobe nvidia, and look for NVRM in the kernel log");
}

static void conclude_stray(const struct host_facts *facts, const struct stray_card *card,
			   const struct xid_history *xids, struct finding *finding)
{
	const struct formatted cause = formatted("bound to %s, not to nvidia", card->driver);
	if (card->fell_off) {
		loss_conclude(LOSS_OFF_THE_BUS, finding);
		finding_note(finding, "the kernel log says so, and the driver does not list it");
		return;
	}
	if (!card->is_on_bus) {
		finding_conclude(finding, VERDICT_FAIL, "lost: it is gone from the bus",
				 "restart the machine; if it was removed on purpose, run rmtool "
				 "health --acknowledge");
		finding->status = RMT_ERR_GPU_LOST;
		finding_note(finding, "the driver had it earlier in this boot");
		return;
	}
	if (card->awaits_unbind)
		loss_conclude(LOSS_UNBIND, finding);
	else if (!*card->driver)
		conclude_unbound(facts, card, xids, finding);
	else if (strcmp(card->driver, "nvidia") == 0)
		finding_conclude(finding, VERDICT_FAIL,
				 "on the bus, but the driver does not offer it",
				 "look for NVRM in the kernel log");
	else if (is_passed_through(card))
		finding_conclude(finding, VERDICT_WARN, cause.text,
				 "none if a virtual machine is to have it; else bind it to nvidia");
	else
		finding_conclude(finding, VERDICT_FAIL, cause.text,
				 "blacklist that module, and restart the machine");
	finding_note(finding, "its driver in sysfs is %s", *card->driver ? card->driver : "none");
}

static void note_count(const struct host_facts *facts, struct finding *finding)
{
	finding_note(finding, "%zu of %zu GPUs", host_present_count(facts),
		     host_wanted_count(facts));
}

void stray_check(const struct host_facts *facts, const struct stray_card *card,
		 const struct xid_history *xids, struct findings *out)
{
	out->count = 0;
	struct finding *finding = findings_add(out, "binding");
	conclude_stray(facts, card, xids, finding);
	if (facts->answers_for_strays)
		note_count(facts, finding);
}

static void check_driver(const struct host_facts *facts, const struct xid_history *xids,
			 struct finding *finding)
{
	const struct rmt_error *error =
		facts->driver_error.status ? &facts->driver_error : &facts->access_error;
	const char *cause = "the driver cannot be used";
	const char *action = "look for NVRM in the kernel log";
	if (!error->status) {
		finding_note(finding, "driver %s", facts->driver_version);
		return;
	}
	if (error->status == RMT_ERR_TIMEOUT && facts->gpu_response == RESPONSE_SLOW) {
		finding_conclude(finding, VERDICT_UNKNOWN, "the driver is slow to answer",
				 "check again");
		return;
	}
	if (error->status == RMT_ERR_NO_PERMISSION && facts->rules_deny_access) {
		cause = "the container's device rules deny access";
		action = "restart the container; a systemd reload is the usual cause";
	} else if (error->status == RMT_ERR_NO_PERMISSION) {
		cause = "this user may not open the device nodes";
		action = "check their mode and group";
	} else if (error->status == RMT_ERR_TIMEOUT) {
		cause = "the driver does not answer";
		action = remedy_text(REMEDY_RESTART_MACHINE);
	} else if (facts->nodes_are_missing) {
		cause = "the device nodes are missing";
		action = "run nvidia-modprobe, or pass them into this container";
	} else if (error->status == RMT_ERR_NO_DRIVER) {
		cause = "no NVIDIA driver is loaded";
		action = "install the driver, and run modprobe nvidia";
	} else if (error->status == RMT_ERR_NOT_FOUND && facts->gpus_are_withheld) {
		cause = "the device rules allow no GPU";
		action = "ask for a GPU in this job, or restart the container";
	} else if (error->status == RMT_ERR_NOT_FOUND) {
		cause = "the driver has no GPU";
	}
	finding_conclude(finding, VERDICT_FAIL, cause, action);
	finding->status = error->status;
	finding_note(finding, "%s", error->message);
	/* The module does not stay loaded when it can take no GPU. */
	const struct failure_line *line = failure_lines_explain(&xids->lines, STAGE_PROBE, NULL);
	if (line && !facts->listed_count && !*facts->driver_version &&
	    line->uptime >= xids->driver_loaded)
		failure_line_conclude(line, VERDICT_FAIL, finding);
}

static void conclude_stuck_library(struct finding *finding)
{
	finding_conclude(finding, VERDICT_FAIL, "NVML does not answer, so CUDA would hang too",
			 "run rmtool health on all GPUs, and reset one that is hung; or else "
			 "restart the machine");
	finding->status = RMT_ERR_TIMEOUT;
}

static void check_library(const struct host_facts *facts, struct finding *finding)
{
	const struct rmt_error *error = &facts->nvml_error;
	if (error->status == RMT_ERR_NVML_ABSENT) {
		finding_note(finding, "NVML is not installed");
		return;
	}
	finding_note(finding, "%s", error->message);
	if (error->status == RMT_ERR_NVML_INIT && error->code == NVML_MISMATCH)
		finding_conclude(
			finding, VERDICT_FAIL, "library and module versions do not match",
			"stop what holds the module and reload it, or restart the machine");
	else if (facts->nvml_response == RESPONSE_STUCK && facts->gpu_response != RESPONSE_STUCK)
		conclude_stuck_library(finding);
	else if (facts->has_tried_nvml)
		finding_note(finding, "NVML matches the module");
	else if (!facts->uses_nvml && !facts->driver_error.status)
		finding_note(finding, "NVML is not in use");
	else
		finding_conclude(finding, VERDICT_UNKNOWN, "the library's version was not checked",
				 "check again when NVML can start and every GPU answers");
}

static void check_bus(const struct host_facts *facts, struct finding *finding)
{
	if (!facts->has_listed_bus)
		finding_conclude(finding, VERDICT_UNKNOWN, "the PCI bus could not be listed",
				 "run it on the host, or with /sys mounted");
	else if (facts->stray_count)
		finding_note(finding, "GPUs that the driver lacks: %zu", facts->stray_count);
	else
		finding_note(finding, "the driver lacks no GPU on the bus");
}

/* A missing GPU that is known of has a verdict of its own. */
static void check_count(const struct host_facts *facts, struct finding *finding)
{
	note_count(facts, finding);
	if (host_present_count(facts) >= facts->expected)
		return;
	finding_conclude(finding, VERDICT_FAIL, finding->evidence,
			 "look for the missing GPUs with lspci -d 10de:, and check their power and "
			 "seating");
	*finding->evidence = '\0';
	finding_note(finding, "--expect asks for %zu", facts->expected);
}

void host_check(const struct host_facts *facts, const struct xid_history *xids,
		struct findings *out)
{
	out->count = 0;
	check_driver(facts, xids, findings_add(out, "driver"));
	check_library(facts, findings_add(out, "library"));
	check_count(facts, findings_add(out, "count"));
	check_bus(facts, findings_add(out, "bus"));
	xids_check(xids, NULL, findings_add(out, "sxid"));
	failure_lines_check(xids, NULL, findings_add(out, "log"));
}

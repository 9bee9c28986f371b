// SPDX-License-Identifier: MIT
#include "health/host_checks.h"

#include <string.h>

#include "base/text.h"
#include "host/files.h"
#include "host/pci.h"
#include "vendor/nvml.h"

struct bus_search {
	const struct inventory *inventory;
	struct host_facts *facts;
};

static bool visit_function(const char *name, void *context)
{
	const struct bus_search *search = context;
	struct host_facts *facts = search->facts;
	struct pci_address address;
	struct pci_function function;
	char parent[16];
	if (!parse_pci_address(name, &address))
		return true;
	for (size_t i = 0; i < search->inventory->count; i++)
		if (compare_pci_addresses(search->inventory->gpus[i].address, address) == 0)
			return true;
	if (pci_describe(address, &function) || !pci_is_nvidia_gpu(&function))
		return true;
	/* A vGPU host has many virtual functions, which are for its guests. */
	if (pci_read(address, "physfn/vendor", parent, sizeof(parent)) == 0)
		return true;
	struct stray_card *card = &facts->strays[facts->stray_count++];
	card->address = address;
	text_copy(card->driver, sizeof(card->driver), function.driver);
	return facts->stray_count < RMT_MAX_GPUS;
}

static void note_bus_loss(const struct bus_search *search, struct pci_address address)
{
	struct host_facts *facts = search->facts;
	for (size_t i = 0; i < search->inventory->count; i++)
		if (is_same_slot(search->inventory->gpus[i].address, address))
			return;
	size_t at = 0;
	while (at < facts->stray_count && !is_same_slot(facts->strays[at].address, address))
		at++;
	if (at == RMT_MAX_GPUS)
		return;
	if (at == facts->stray_count)
		facts->strays[facts->stray_count++] = (struct stray_card){ .address = address };
	facts->strays[at].fell_off = true;
}

void host_find_strays(const struct inventory *inventory, const struct xid_history *xids,
		      struct host_facts *facts)
{
	struct bus_search search = { inventory, facts };
	facts->stray_count = 0;
	facts->has_listed_bus = host_list("/sys/bus/pci/devices", visit_function, &search) == 0;
	/* A driver that was loaded since does not bring such a card back. */
	for (size_t i = 0; i < xids->count; i++) {
		const struct xid *last = &xids->tallies[i].last;
		if (last->code == XID_OFF_THE_BUS && last->has_address &&
		    last->uptime >= xids->recent_from + xids->clock_lead)
			note_bus_loss(&search, last->address);
	}
}

void host_learn(const struct view *view, struct host_facts *facts)
{
	if (view->gpu.index < 0)
		return;
	if (view->gpu.state == RMT_STATE_DENIED && !facts->access_error.status)
		facts->access_error = view->error;
	/* Whatever NVML said of one GPU, even a refusal, it has started. */
	enum rmt_gap gap = view->reading.gap[RMT_ENERGY_COUNTER_MJ];
	if (view->gpu.state == RMT_STATE_OK && !view->nvml_error.status &&
	    (gap == RMT_GAP_NONE || gap == RMT_GAP_NOT_SUPPORTED)) {
		facts->has_tried_nvml = true;
		facts->nvml_error = (struct rmt_error){ 0 };
	} else if (!facts->has_tried_nvml && view->nvml_error.status) {
		facts->nvml_error = view->nvml_error;
	}
}

static bool is_passed_through(const struct stray_card *card)
{
	return strstr(card->driver, "vfio") || strcmp(card->driver, "pci-stub") == 0;
}

void stray_check(const struct stray_card *card, struct findings *out)
{
	out->count = 0;
	struct finding *finding = findings_add(out, "binding");
	char cause[sizeof(finding->cause)];
	text_format(cause, sizeof(cause), "bound to %s, not to nvidia", card->driver);
	if (card->fell_off) {
		finding_conclude(finding, VERDICT_FAIL, "lost: it has fallen off the bus",
				 remedy_text(REMEDY_RESTART_MACHINE));
		finding->status = RMT_ERR_GPU_LOST;
		finding_note(finding, "the kernel log says so, and the driver does not list it");
		return;
	}
	if (!*card->driver)
		finding_conclude(finding, VERDICT_FAIL, "on the bus, but no driver is bound",
				 "run modprobe nvidia, and look for NVRM in the kernel log");
	else if (strcmp(card->driver, "nvidia") == 0)
		finding_conclude(finding, VERDICT_FAIL,
				 "on the bus, but the driver does not offer it",
				 "look for NVRM in the kernel log");
	else if (is_passed_through(card))
		finding_conclude(finding, VERDICT_WARN, cause,
				 "none if a virtual machine is to have it; else bind it to nvidia");
	else
		finding_conclude(finding, VERDICT_FAIL, cause,
				 "blacklist that module, and restart the machine");
	finding_note(finding, "its driver in sysfs is %s", *card->driver ? card->driver : "none");
}

static void check_driver(const struct host_facts *facts, struct finding *finding)
{
	const struct rmt_error *error =
		facts->driver_error.status ? &facts->driver_error : &facts->access_error;
	const char *cause = "the driver cannot be used";
	const char *action = "look for NVRM in the kernel log";
	if (!error->status) {
		finding_note(finding, "driver %s", facts->driver_version);
		return;
	}
	if (error->status == RMT_ERR_NO_PERMISSION && strstr(error->message, "EPERM")) {
		cause = "the container's device rules deny access";
		action = "restart the container; a systemd reload is the usual cause";
	} else if (error->status == RMT_ERR_NO_PERMISSION) {
		cause = "this user may not open the device nodes";
		action = "check their mode and group";
	} else if (error->status == RMT_ERR_TIMEOUT) {
		cause = "the driver does not answer";
		action = remedy_text(REMEDY_RESTART_MACHINE);
	} else if (strstr(error->message, "nvidia-modprobe")) {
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
	else if (facts->has_tried_nvml)
		finding_note(finding, "NVML matches the module");
	else
		finding_conclude(finding, VERDICT_UNKNOWN, "the library's version was not checked",
				 "check again when NVML can start and every GPU answers");
}

static void check_bus(const struct host_facts *facts, struct finding *finding)
{
	if (!facts->has_listed_bus) {
		finding_conclude(finding, VERDICT_UNKNOWN, "the PCI bus could not be listed",
				 "mount /sys");
	} else if (facts->stray_count) {
		finding_note(finding, "GPUs that the driver lacks: %zu", facts->stray_count);
	} else {
		finding_note(finding, "the driver lacks no GPU on the bus");
	}
}

void host_check(const struct host_facts *facts, const struct xid_history *xids,
		struct findings *out)
{
	out->count = 0;
	check_driver(facts, findings_add(out, "driver"));
	check_library(facts, findings_add(out, "library"));
	check_bus(facts, findings_add(out, "bus"));
	xids_check(xids, NULL, findings_add(out, "sxid"));
}

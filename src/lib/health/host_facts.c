// SPDX-License-Identifier: MIT
/* Gathers what the checks of the host judge by. */
#include <errno.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/host_checks.h"
#include "lib/host/files.h"
#include "lib/host/pci.h"
#include "lib/rm/device.h"
#include "lib/vendor/nvml.h"

/* Its position among the GPUs that the driver lists; their count if it is none of them. */
static size_t find_listed(const struct host_facts *facts, struct pci_address address)
{
	size_t at = 0;
	while (at < facts->listed_count && !is_same_slot(facts->listed[at], address))
		at++;
	return at;
}

static bool visit_function(const char *name, void *context)
{
	struct host_facts *facts = context;
	struct gpu gpu = { 0 };
	struct pci_function function;
	char parent[16];
	if (!parse_pci_address(name, &gpu.address))
		return true;
	for (size_t i = 0; i < facts->listed_count; i++)
		if (compare_pci_addresses(facts->listed[i], gpu.address) == 0)
			return true;
	if (!pci_is_nvidias(gpu.address) || pci_describe(gpu.address, &function) ||
	    !pci_is_nvidia_gpu(&function))
		return true;
	/* A vGPU host has many virtual functions, which are for its guests. */
	if (pci_read(gpu.address, "physfn/vendor", parent, sizeof(parent)) == 0)
		return true;
	struct stray_card *card = &facts->strays[facts->stray_count++];
	*card = (struct stray_card){ gpu.address, .is_on_bus = true,
				     .awaits_unbind = gpu_awaits_unbind(&gpu) };
	text_copy(card->driver, sizeof(card->driver), function.driver);
	return facts->stray_count < RMT_MAX_GPUS;
}

/* Device rules refuse with EPERM, and a node's mode with EACCES. */
static void examine_driver_error(struct host_facts *facts)
{
	enum rmt_status status = facts->driver_error.status;
	char version[64];
	facts->rules_deny_access =
		status == RMT_ERR_NO_PERMISSION && host_may_open(RM_CONTROL_NODE) != -EACCES;
	if (status == RMT_ERR_NO_DRIVER)
		facts->nodes_are_missing = rm_module_version(version, sizeof(version));
	else
		facts->nodes_are_missing = status == RMT_ERR_NOT_FOUND && facts->listed_count &&
					   !facts->gpus_are_withheld;
}

void host_survey(const struct inventory *inventory, const struct rmt_error *driver_error,
		 struct host_facts *facts)
{
	text_copy(facts->driver_version, sizeof(facts->driver_version), inventory->driver_version);
	facts->listed_count = inventory->count;
	facts->here_count = facts->stray_count = facts->lost_at_survey = 0;
	for (size_t i = 0; i < inventory->count; i++) {
		const struct gpu *gpu = &inventory->gpus[i];
		facts->listed[i] = gpu->address;
		facts->here_count += gpu->index >= 0;
		facts->lost_at_survey |=
			gpu->index >= 0 && gpu->state == RMT_STATE_LOST ? BIT(i) : 0;
	}
	facts->gpus_are_withheld = inventory->count && inventory->gpus[0].is_withheld;
	facts->driver_error = driver_error ? *driver_error : (struct rmt_error){ 0 };
	examine_driver_error(facts);
	facts->answers_for_strays = !facts->here_count || facts->here_count == inventory->count;
	facts->has_listed_bus = host_list(PCI_DEVICES, visit_function, facts) == 0;
}

/* NULL if the driver lists it, or there is no room. */
static struct stray_card *stray_at(struct host_facts *facts, struct pci_address address)
{
	size_t at = 0;
	while (at < facts->stray_count && !is_same_slot(facts->strays[at].address, address))
		at++;
	if (at == RMT_MAX_GPUS || find_listed(facts, address) < facts->listed_count)
		return NULL;
	if (at == facts->stray_count)
		facts->strays[facts->stray_count++] = (struct stray_card){ .address = address };
	return &facts->strays[at];
}

/* A driver that was loaded since does not bring such a card back. */
static bool still_counts(const struct xid_history *xids, struct pci_address address, int64_t time)
{
	return time && time >= history_acknowledged_until(xids, &address) &&
	       !history_has_expired(xids, time, VERDICT_FAIL);
}

void host_find_vanished(const struct xid_history *xids, struct host_facts *facts)
{
	/* Those on the bus come first. */
	while (facts->stray_count && !facts->strays[facts->stray_count - 1].is_on_bus)
		facts->stray_count--;
	for (size_t i = 0; i < facts->stray_count; i++)
		facts->strays[i].fell_off = false;
	for (size_t i = 0; i < xids->count; i++) {
		const struct xid *last = &xids->tallies[i].last;
		bool fell_off = last->code == XID_OFF_THE_BUS && last->has_address &&
				still_counts(xids, last->address, last->uptime) &&
				last->uptime > history_time_of(xids, last->address, EVENT_RESET);
		struct stray_card *card = fell_off ? stray_at(facts, last->address) : NULL;
		if (card)
			card->fell_off = true;
	}
	for (size_t i = 0; facts->has_listed_bus && i < xids->gpu_count; i++)
		if (still_counts(xids, xids->gpus[i].address, xids->gpus[i].times[EVENT_LISTED]))
			stray_at(facts, xids->gpus[i].address);
}

void host_forget_views(struct host_facts *facts, bool uses_nvml)
{
	facts->lost = facts->lost_at_survey;
	facts->access_error = facts->nvml_error = (struct rmt_error){ 0 };
	facts->uses_nvml = uses_nvml;
	facts->has_tried_nvml = false;
	facts->nvml_response = facts->gpu_response = RESPONSE_PROMPT;
}

void host_learn(const struct view *view, struct host_facts *facts)
{
	size_t at = find_listed(facts, view->gpu.address);
	if (view->gpu.index < 0 || at == facts->listed_count)
		return;
	facts->lost &= ~BIT(at);
	facts->lost |= view->gpu.state == RMT_STATE_LOST ? BIT(at) : 0;
	facts->gpu_response = MAX(facts->gpu_response, view->response);
	facts->nvml_response = MAX(facts->nvml_response, view->nvml_response);
	if (view->gpu.state == RMT_STATE_DENIED && !facts->access_error.status) {
		facts->access_error = view->error;
		if (!facts->driver_error.status)
			facts->rules_deny_access =
				host_may_open(rm_node_path(view->gpu.minor).text) == -EPERM;
	}
	/* Whatever NVML said of one GPU, even a refusal, it has started. */
	enum rmt_gap gap = view->reading.gap[RMT_ENERGY_COUNTER_MJ];
	bool has_refused = view->nvml_error.status == RMT_ERR_NOT_FOUND && view->nvml_error.code;
	if (has_refused || (view->gpu.state == RMT_STATE_OK && !view->nvml_error.status &&
			    (gap == RMT_GAP_NONE || gap == RMT_GAP_NOT_SUPPORTED))) {
		facts->has_tried_nvml = true;
		facts->nvml_error = (struct rmt_error){ 0 };
	} else if (!facts->has_tried_nvml && view->nvml_error.status) {
		facts->nvml_error = view->nvml_error;
	}
}

void host_learn_library(const struct rmt_error *comparison, struct host_facts *facts)
{
	/* A running NVML tells more, unless its file was replaced after it started. */
	if (comparison->code != NVML_MISMATCH && (facts->has_tried_nvml || facts->nvml_error.code))
		return;
	facts->has_tried_nvml = !comparison->status;
	facts->nvml_error = comparison->status ? *comparison : (struct rmt_error){ 0 };
}

size_t host_present_count(const struct host_facts *facts)
{
	return facts->here_count - (size_t)__builtin_popcount(facts->lost);
}

size_t host_wanted_count(const struct host_facts *facts)
{
	size_t known = facts->here_count + (facts->answers_for_strays ? facts->stray_count : 0);
	return MAX(known, facts->expected);
}

// SPDX-License-Identifier: MIT
#include "features/reset/peers.h"

#include <string.h>

#include "lib/health/reading_facts.h"

#define RESET_TOGETHER "use NVIDIA's nvidia-smi -r on all GPUs, or restart the machine"

/* The PCI device id tells the chip even when its firmware is dead. */
static bool is_ga100(uint16_t device_id)
{
	return device_id >= 0x2080 && device_id <= 0x20ff;
}

/* These are GP100, GV100, TU102 and TU104, but for the T4. */
static bool may_have_early_nvlinks(uint16_t device_id)
{
	return (device_id >= 0x15f0 && device_id <= 0x15ff) ||
	       (device_id >= 0x1d80 && device_id <= 0x1eff && device_id != 0x1eb8);
}

/* These are the A100, A30 and A800 as PCIe cards, which are never wired to a switch. */
static bool is_ga100_card(uint16_t device_id)
{
	return device_id == 0x20b5 || device_id == 0x20b7 || device_id == 0x20f1 ||
	       device_id == 0x20f5 || device_id == 0x20f6;
}

/* A virtual machine can be given an SXM board without the NVSwitches that it is wired to. */
static bool may_have_hidden_switches(const struct view *view)
{
	const struct labels *labels = &view->labels;
	bool is_on_bare_metal = !labels->gap[LABEL_VIRTUALIZATION] &&
				strcmp(labels->text[LABEL_VIRTUALIZATION], "none") == 0;
	return !is_on_bare_metal && !is_ga100_card(view->gpu.device_id);
}

/*
 * The rules are those of nvidia-smi's manual. Before Ampere, a GPU's NVLink peers must be reset
 * with it. Beside NVSwitches, Ampere needs the fabric manager, which is asked in a way that is not
 * public. Later GPUs need neither.
 */
enum rmt_status reset_check_peers(const struct view *view, bool host_has_nvswitch,
				  struct rmt_error *err)
{
	const struct gpu *gpu = &view->gpu;
	const enum rmt_field links = RMT_NVLINK_CONNECTED_LINKS;
	if (is_ga100(gpu->device_id) && host_has_nvswitch)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "in this generation the fabric manager must take part in its reset; "
			    "use NVIDIA's nvidia-smi -r, or restart the machine");
	if (is_ga100(gpu->device_id) && may_have_hidden_switches(view))
		return fail(
			err, RMT_ERR_NOT_SUPPORTED,
			"it may be wired to NVSwitches that a virtual machine hides, and then the "
			"fabric manager must take part; use NVIDIA's nvidia-smi -r, or restart the "
			"machine");
	if (!may_have_early_nvlinks(gpu->device_id))
		return RMT_OK;
	if (value_of(view, links))
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "in this generation it must be reset together with its NVLink "
			    "peers; " RESET_TOGETHER);
	if (!has(view, links) && !lacks(view, links) && !gpu->is_alone)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "its NVLinks cannot be read, and in this generation any peers must be "
			    "reset with it; " RESET_TOGETHER);
	return RMT_OK;
}

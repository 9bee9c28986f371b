// SPDX-License-Identifier: MIT
#include "lib/gpu/nvlink.h"

#include <stdlib.h>

#include "lib/base/util.h"

/* The older mask has only 32 bits. */
static uint64_t enabled_links(struct abi_view params)
{
	uint64_t enabled = abi_get(params, "enabledLinkMask");
	return abi_has(params, "enabledLinks.masks")
		       ? enabled | abi_get(params, "enabledLinks.masks")
		       : enabled;
}

/* The driver marks a link as bridged once it has sensed a receiver, even if training then fails. */
static bool is_connected(struct abi_view info)
{
	const struct abi *abi = info.abi;
	return abi_get(info, "connected") ||
	       abi_bits_get(abi, "NV2080_CTRL_NVLINK_CAPS_SLI_BRIDGE", abi_get(info, "capsTbl"));
}

static struct nvlink decode_link(struct abi_view status, unsigned number)
{
	struct abi_view info = abi_at(status, "linkInfo", number);
	const struct abi *abi = info.abi;
	struct abi_view peer = abi_at(info, "remoteDeviceInfo", 0);
	uint64_t type = abi_get(peer, "deviceType");
	uint64_t state = abi_get(info, "linkState");
	struct nvlink link = {
		.number = number,
		.is_asleep = state == abi_const(abi, "NV2080_CTRL_NVLINK_STATUS_LINK_STATE_SLEEP"),
		.has_fault = state == abi_const(abi, "NV2080_CTRL_NVLINK_STATUS_LINK_STATE_FAULT"),
		/* Despite its name, the driver's own users take this for megabytes of the whole
		   link. */
		.megabytes_per_second = abi_get(info, "nvlinkLineRateMbps"),
		.peer_address = { .domain = abi_get(peer, "domain"),
				  .bus = abi_get(peer, "bus"),
				  .device = abi_get(peer, "device"),
				  .function = abi_get(peer, "function") },
	};
	/* One that sleeps is only saving power while it is idle. */
	link.active = link.is_asleep ||
		      state == abi_const(abi, "NV2080_CTRL_NVLINK_STATUS_LINK_STATE_ACTIVE");
	link.is_connected = link.active || link.has_fault || is_connected(info);
	if (type == abi_const(abi, "NV2080_CTRL_NVLINK_DEVICE_INFO_DEVICE_TYPE_GPU"))
		link.peer = NVLINK_TO_GPU;
	else if (type == abi_const(abi, "NV2080_CTRL_NVLINK_DEVICE_INFO_DEVICE_TYPE_SWITCH"))
		link.peer = NVLINK_TO_SWITCH;
	return link;
}

enum rmt_status nvlinks_read(const struct rm_device *device, struct nvlinks *out,
			     struct rmt_error *err)
{
	struct rm_control control;
	out->count = 0;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_NVLINK_GET_NVLINK_STATUS", err);
	if (status)
		return status;
	uint64_t enabled = enabled_links(control.params);
	for (size_t i = 0; i < MIN(abi_count(control.params, "linkInfo"), (size_t)MAX_NVLINKS); i++)
		if (enabled & BIT(i))
			out->links[out->count++] = decode_link(control.params, i);
	return out->count ? RMT_OK : fail(err, RMT_ERR_NOT_SUPPORTED, "no NVLink answers");
}

unsigned nvlinks_active(const struct nvlinks *links)
{
	unsigned active = 0;
	for (size_t i = 0; i < links->count; i++)
		active += links->links[i].active;
	return active;
}

unsigned nvlinks_connected(const struct nvlinks *links)
{
	unsigned connected = 0;
	for (size_t i = 0; i < links->count; i++)
		connected += links->links[i].is_connected;
	return connected;
}

static uint64_t error_counters(const struct abi *abi)
{
	return abi_const(abi, "NV2080_CTRL_NVLINK_COUNTER_DL_TX_ERR_REPLAY") |
	       abi_const(abi, "NV2080_CTRL_NVLINK_COUNTER_DL_TX_ERR_RECOVERY") |
	       abi_const(abi, "NV2080_CTRL_NVLINK_COUNTER_DL_RX_ERR_CRC_FLIT");
}

static void add_up_counters(struct abi_view params, uint64_t *sums)
{
	FOR_EACH_BIT(link, abi_get(params, "linkMask")) {
		if (link >= abi_count(params, "counters"))
			break;
		FOR_EACH_BIT(counter, abi_get(params, "counterMask"))
			sums[link] +=
				abi_get_at(abi_at(params, "counters", link), "value", counter);
	}
}

/* These constants are the numbers of bits, all in the mask's first word. */
static uint64_t error_counters_v2(const struct abi *abi)
{
	return BIT(abi_const(abi, "NV2080_CTRL_NVLINK_COUNTER_RCV_ERRORS")) |
	       BIT(abi_const(abi, "NV2080_CTRL_NVLINK_COUNTER_SYMBOL_ERRORS")) |
	       BIT(abi_const(abi, "NV2080_CTRL_NVLINK_COUNTER_LINK_ERROR_RECOVERY_COUNTER"));
}

/* Each link has a row. The places in it that no chosen counter takes stay zero. */
static void add_up_counters_v2(struct abi_view params, uint64_t *sums)
{
	size_t width = abi_member(params, "counter", NULL)->columns;
	size_t count = MIN(abi_count(params, "counter"), MAX_NVLINKS * width);
	for (size_t i = 0; i < count; i++)
		sums[i / width] += abi_get(abi_at(params, "counter", i), "value");
}

/* The parameters do not fit struct rm_control. */
enum rmt_status nvlinks_read_counters(const struct rm_device *device,
				      const struct nvlink_caps *caps, uint64_t mask,
				      uint64_t sums[MAX_NVLINKS], struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	const char *name = caps->is_nvlink_5 ? "NV2080_CTRL_CMD_NVLINK_GET_COUNTERS_V2"
					     : "NV2080_CTRL_CMD_NVLINK_GET_COUNTERS";
	const struct abi_control *control = abi_control(abi, name);
	if (!control)
		return fail(err, RMT_ERR_NOT_FOUND, "this driver has no %s", name);
	struct abi_view params =
		abi_view(abi, abi_struct_at(abi, control->params), calloc(1, control->size));
	if (!params.bytes)
		return fail_no_memory(err);
	abi_set(params, "linkMask", caps->enabled);
	if (abi_has(params, "links.masks")) {
		abi_set(params, "links.lenMasks", 1);
		abi_set(params, "links.masks", caps->enabled);
	}
	abi_set(params, "counterMask", mask);
	enum rmt_status status = rm_control_bytes(&device->rm, device->subdevice, control->id, name,
						  params.bytes, control->size, err);
	if (!status)
		(caps->is_nvlink_5 ? add_up_counters_v2 : add_up_counters)(params, sums);
	free(params.bytes);
	return status;
}

enum rmt_status nvlinks_read_caps(const struct rm_device *device, struct nvlink_caps *out,
				  struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_NVLINK_GET_NVLINK_CAPS", err);
	struct abi_view caps = control.params;
	uint64_t fifth = 0;
	if (status)
		return status;
	out->discovered = abi_get(caps, "discoveredLinkMask");
	if (abi_has(caps, "discoveredLinks.masks"))
		out->discovered |= abi_get(caps, "discoveredLinks.masks");
	out->enabled = enabled_links(caps);
	out->is_nvlink_5 =
		abi_find_const(caps.abi, "NV2080_CTRL_NVLINK_CAPS_NVLINK_VERSION_5_0", &fifth) &&
		abi_get(caps, "highestNvlinkVersion") >= fifth;
	return RMT_OK;
}

enum rmt_status nvlinks_count_errors(const struct rm_device *device, uint64_t *count,
				     struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	struct nvlink_caps caps;
	uint64_t sums[MAX_NVLINKS] = { 0 };
	enum rmt_status status = nvlinks_read_caps(device, &caps, err);
	if (status)
		return status;
	if (!caps.enabled)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "the GPU has no NVLink");
	uint64_t mask = caps.is_nvlink_5 ? error_counters_v2(abi) : error_counters(abi);
	status = nvlinks_read_counters(device, &caps, mask, sums, err);
	*count = 0;
	for (size_t i = 0; i < COUNT(sums); i++)
		*count += sums[i];
	return status;
}

static unsigned count_to_switches(const struct nvlinks *links)
{
	unsigned count = 0;
	for (size_t i = 0; i < links->count; i++)
		count += links->links[i].active && links->links[i].peer == NVLINK_TO_SWITCH;
	return count;
}

unsigned nvlinks_between(const struct nvlinks *from, const struct nvlinks *to,
			 struct pci_address to_address)
{
	unsigned direct = 0;
	for (size_t i = 0; i < from->count; i++) {
		const struct nvlink *link = &from->links[i];
		direct += link->active && link->peer == NVLINK_TO_GPU &&
			  compare_pci_addresses(link->peer_address, to_address) == 0;
	}
	return direct + MIN(count_to_switches(from), count_to_switches(to));
}

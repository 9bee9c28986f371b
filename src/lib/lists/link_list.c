// SPDX-License-Identifier: MIT
#include "lib/lists/link_list.h"

#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/telemetry/nvml_query.h"

static const struct {
	const char *in_rm;
	unsigned in_nvml;
} sources[LINK_COUNTER_COUNT] = {
	[LINK_REPLAYS] = { "NV2080_CTRL_NVLINK_COUNTER_DL_TX_ERR_REPLAY", NVML_LINK_REPLAYS_FIELD },
	[LINK_RECOVERIES] = { "NV2080_CTRL_NVLINK_COUNTER_DL_TX_ERR_RECOVERY",
			      NVML_LINK_RECOVERIES_FIELD },
	[LINK_CRC_ERRORS] = { "NV2080_CTRL_NVLINK_COUNTER_DL_RX_ERR_CRC_FLIT",
			      NVML_LINK_CRC_ERRORS_FIELD },
	[LINK_TX_PACKETS] = { "NV2080_CTRL_NVLINK_COUNTER_XMIT_PACKETS",
			      NVML_LINK_TX_PACKETS_FIELD },
	[LINK_TX_BYTES] = { "NV2080_CTRL_NVLINK_COUNTER_XMIT_BYTES", NVML_LINK_TX_BYTES_FIELD },
	[LINK_RX_PACKETS] = { "NV2080_CTRL_NVLINK_COUNTER_RCV_PACKETS",
			      NVML_LINK_RX_PACKETS_FIELD },
	[LINK_RX_BYTES] = { "NV2080_CTRL_NVLINK_COUNTER_RCV_BYTES", NVML_LINK_RX_BYTES_FIELD },
	[LINK_MALFORMED_PACKETS] = { "NV2080_CTRL_NVLINK_COUNTER_RCV_MALFORMED_PKT_ERROR",
				     NVML_LINK_MALFORMED_FIELD },
	[LINK_OVERRUNS] = { "NV2080_CTRL_NVLINK_COUNTER_RCV_BUFFER_OVERRUN_ERROR",
			    NVML_LINK_OVERRUNS_FIELD },
	[LINK_RECEIVE_ERRORS] = { "NV2080_CTRL_NVLINK_COUNTER_RCV_ERRORS",
				  NVML_LINK_RECEIVE_ERRORS_FIELD },
	[LINK_REMOTE_ERRORS] = { "NV2080_CTRL_NVLINK_COUNTER_RCV_REMOTE_ERRORS",
				 NVML_LINK_REMOTE_ERRORS_FIELD },
	[LINK_GENERAL_ERRORS] = { "NV2080_CTRL_NVLINK_COUNTER_RCV_GENERAL_ERRORS",
				  NVML_LINK_GENERAL_ERRORS_FIELD },
	[LINK_INTEGRITY_ERRORS] = { "NV2080_CTRL_NVLINK_COUNTER_LINK_INTEGRITY_ERRORS",
				    NVML_LINK_INTEGRITY_FIELD },
	[LINK_DISCARDS] = { "NV2080_CTRL_NVLINK_COUNTER_XMIT_ERRORS", NVML_LINK_DISCARDS_FIELD },
	[LINK_GOOD_RECOVERIES] = { "NV2080_CTRL_NVLINK_COUNTER_LINK_RECOVERY_SUCCESSFUL_COUNTER",
				   NVML_LINK_RECOVERED_FIELD },
	[LINK_FAILED_RECOVERIES] = { "NV2080_CTRL_NVLINK_COUNTER_LINK_DOWNED_COUNTER",
				     NVML_LINK_DOWNED_FIELD },
	[LINK_RECOVERY_EVENTS] = { "NV2080_CTRL_NVLINK_COUNTER_LINK_ERROR_RECOVERY_COUNTER",
				   NVML_LINK_RECOVERY_EVENTS_FIELD },
	[LINK_EFFECTIVE_ERRORS] = { "NV2080_CTRL_NVLINK_COUNTER_EFFECTIVE_ERRORS",
				    NVML_LINK_EFFECTIVE_ERRORS_FIELD },
	[LINK_EFFECTIVE_BER] = { "NV2080_CTRL_NVLINK_COUNTER_EFFECTIVE_BER",
				 NVML_LINK_EFFECTIVE_BER_FIELD },
	[LINK_SYMBOL_ERRORS] = { "NV2080_CTRL_NVLINK_COUNTER_SYMBOL_ERRORS",
				 NVML_LINK_SYMBOL_ERRORS_FIELD },
	[LINK_SYMBOL_BER] = { "NV2080_CTRL_NVLINK_COUNTER_SYMBOL_BER", NVML_LINK_SYMBOL_BER_FIELD },
};

static uint32_t of_generation(uint32_t counters, bool is_nvlink_5)
{
	return counters & (is_nvlink_5 ? ~LINK_COUNTERS_BEFORE_5 : LINK_COUNTERS_BEFORE_5);
}

/* One counter in each call, since the headers leave open where a reply puts several. */
static enum rmt_status read_counter(const struct rm_device *device, const struct nvlink_caps *caps,
				    enum link_counter counter, struct link_list *out,
				    struct rmt_error *err)
{
	uint64_t values[MAX_NVLINKS] = { 0 };
	uint64_t constant = 0;
	enum rmt_status status = RMT_ERR_NOT_SUPPORTED;
	if (caps->enabled && abi_find_const(device->rm.abi, sources[counter].in_rm, &constant))
		status = nvlinks_read_counters(
			device, caps, caps->is_nvlink_5 ? BIT(constant) : constant, values, err);
	for (size_t i = 0; i < out->links.count; i++) {
		const struct nvlink *link = &out->links.links[i];
		enum rmt_gap gap = link->is_unused ? RMT_GAP_NOT_SUPPORTED : gap_of_status(status);
		out->counts[i][counter] = (struct link_count){ values[link->number], gap };
	}
	return status_is_sickness(status) ? status : RMT_OK;
}

/* A board may leave links of its chip unused, as an H100 PCIe does. NVML lists those too. */
static enum rmt_status read_links(const struct rm_device *device, const struct nvlink_caps *caps,
				  struct nvlinks *out, struct rmt_error *err)
{
	struct nvlinks enabled = { 0 };
	enum rmt_status status = caps->enabled ? nvlinks_read(device, &enabled, err) : RMT_OK;
	if (status && status != RMT_ERR_NOT_SUPPORTED)
		return status;
	for (unsigned number = 0; number < MAX_NVLINKS; number++) {
		if (!((caps->discovered | caps->enabled) & BIT(number)))
			continue;
		struct nvlink *link = &out->links[out->count++];
		*link = (struct nvlink){ number, .is_unused = !(caps->enabled & BIT(number)) };
		for (size_t i = 0; i < enabled.count; i++)
			if (enabled.links[i].number == number)
				*link = enabled.links[i];
	}
	return RMT_OK;
}

enum rmt_status link_list_read(const struct rm_device *device, uint32_t wanted,
			       struct link_list *out, struct rmt_error *err)
{
	struct nvlink_caps caps = { 0 };
	out->has_mig = false;
	out->links.count = 0;
	enum rmt_status status = mig_is_enabled(device, &out->has_mig, err);
	if (!out->has_mig && (!status || status == RMT_ERR_NOT_SUPPORTED))
		status = nvlinks_read_caps(device, &caps, err);
	if (status)
		return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
	out->counters = of_generation(wanted, caps.is_nvlink_5);
	status = read_links(device, &caps, &out->links, err);
	FOR_EACH_BIT(counter, out->counters)
		if (!status)
			status = read_counter(device, &caps, counter, out, err);
	return status;
}

static struct link_count read_field(const struct nvml_query *query, unsigned id, unsigned link)
{
	long long value = 0;
	int result = nvml_read_field_value(query, id, link, &value);
	return (struct link_count){ value, nvml_gap_of(result) };
}

/* NVML tells the peer and the speed only of an active link. */
static void describe_link(const struct nvml_query *query, struct nvlink *link)
{
	unsigned type = 0;
	struct nvml_pci pci = { 0 };
	struct link_count speed = read_field(query, NVML_LINK_SPEED_FIELD, link->number);
	link->megabytes_per_second = speed.gap ? 0 : speed.value;
	if (nvml_call(query->nvml, nvmlDeviceGetNvLinkRemoteDeviceType, query->device, link->number,
		      &type) == NVML_OK)
		link->peer = type == NVML_LINK_TO_GPU	   ? NVLINK_TO_GPU
			     : type == NVML_LINK_TO_SWITCH ? NVLINK_TO_SWITCH
							   : NVLINK_TO_OTHER;
	if (nvml_call(query->nvml, nvmlDeviceGetNvLinkRemotePciInfo_v2, query->device, link->number,
		      &pci) == NVML_OK)
		link->peer_address = (struct pci_address){ pci.domain, pci.bus, pci.device };
}

static int list_links(const struct nvml_query *query, struct nvlinks *links)
{
	for (unsigned number = 0; number < NVML_LINK_LIMIT; number++) {
		unsigned state = 0;
		int result = nvml_call(query->nvml, nvmlDeviceGetNvLinkState, query->device, number,
				       &state);
		if (result == NVML_UNSUPPORTED || result == NVML_BAD_ARGUMENT)
			continue;
		if (result != NVML_OK)
			return result;
		struct nvlink *link = &links->links[links->count++];
		*link = (struct nvlink){ number, .active = state != 0, .is_connected = state != 0 };
		if (link->active)
			describe_link(query, link);
	}
	return NVML_OK;
}

enum rmt_status link_list_read_nvml(const struct nvml *nvml, nvml_device device, uint32_t wanted,
				    struct link_list *out, struct rmt_error *err)
{
	const struct nvml_query query = { .nvml = nvml, .device = device };
	struct mig_mode mode;
	unsigned architecture = 0;
	out->links.count = 0;
	mig_ask_nvml_for_mode(nvml, device, &mode);
	out->has_mig = mode.is_on;
	int result = out->has_mig ? NVML_OK : list_links(&query, &out->links);
	if (result != NVML_OK)
		return nvml_list_failure(err, "NVLinks", result);
	if (wanted && out->links.count)
		nvml_call(nvml, nvmlDeviceGetArchitecture, device, &architecture);
	out->counters = of_generation(wanted, architecture >= NVML_BLACKWELL);
	FOR_EACH_BIT(counter, out->counters)
		for (size_t i = 0; i < out->links.count; i++)
			out->counts[i][counter] = read_field(&query, sources[counter].in_nvml,
							     out->links.links[i].number);
	return RMT_OK;
}

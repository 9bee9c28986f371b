// SPDX-License-Identifier: MIT
/* The state and the counters of a GPU's NVLinks, and their fabric (common_nvlinkapi.c). */
#include <string.h>

#include "lib/base/util.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

#define STATUS "NV2080_CTRL_NVLINK_STATUS_"
#define COUNTER "NV2080_CTRL_NVLINK_COUNTER_"
#define HEALTH "NV2080_CTRL_GPU_FABRIC_HEALTH_MASK_"
#define DEVICE_INFO "NV2080_CTRL_NVLINK_DEVICE_INFO_"

static uint64_t version_code(const struct abi *abi, uint32_t version)
{
	static const char *const names[] = { "INVALID", "1_0", "2_0", "3_0", "4_0", "5_0" };
	uint64_t code = abi_const(abi, STATUS "NVLINK_VERSION_INVALID");
	if (version < COUNT(names))
		drv_find_const(abi, STATUS "NVLINK_VERSION_", names[version], &code);
	return code;
}

static void describe_end(struct abi_view end, const char *type, struct sim_pci_address address,
			 uint32_t device_id, uint32_t vendor_id)
{
	abi_set(end, "deviceIdFlags", abi_const(end.abi, DEVICE_INFO "DEVICE_ID_FLAGS_PCI"));
	abi_set(end, "deviceType", drv_const(end.abi, DEVICE_INFO "DEVICE_TYPE_", type));
	abi_set(end, "domain", address.domain);
	abi_set(end, "bus", address.bus);
	abi_set(end, "device", address.device);
	abi_set(end, "function", address.function);
	abi_set(end, "pciDeviceId", device_id << 16 | vendor_id);
}

static void put_caps(struct abi_view info)
{
	static const char *const caps[] = { "NV2080_CTRL_NVLINK_CAPS_VALID",
					    "NV2080_CTRL_NVLINK_CAPS_SUPPORTED",
					    "NV2080_CTRL_NVLINK_CAPS_P2P_SUPPORTED",
					    "NV2080_CTRL_NVLINK_CAPS_P2P_ATOMICS" };
	size_t size = 0;
	uint8_t *table = abi_bytes(info, "capsTbl", &size);
	for (size_t i = 0; i < COUNT(caps); i++)
		drv_set_cap(info.abi, caps[i], table, size);
}

static void describe_link(struct abi_view info, const struct sim_gpu *gpu, uint32_t number)
{
	const struct abi *abi = info.abi;
	const struct sim_nvlink *link = &gpu->nvlinks[number];
	put_caps(info);
	bool active = sim_nvlink_active(gpu, number);
	const char *lanes = active ? "HIGH_SPEED_1" : "OFF";
	const char *when_up = gpu->state.nvlinks_asleep ? "SLEEP" : "ACTIVE";
	abi_set(info, "linkState", drv_const(abi, STATUS "LINK_STATE_", active ? when_up : "INIT"));
	abi_set(info, "rxSublinkStatus", drv_const(abi, STATUS "SUBLINK_RX_STATE_", lanes));
	abi_set(info, "txSublinkStatus", drv_const(abi, STATUS "SUBLINK_TX_STATE_", lanes));
	abi_set(info, "phyType", abi_const(abi, STATUS "PHY_NVHS"));
	abi_set(info, "nvlinkVersion", version_code(abi, gpu->nvlink_version));
	abi_set(info, "nciVersion", version_code(abi, gpu->nvlink_version));
	/* NVML gives the line rate as a link's speed in MB/s. */
	abi_set(info, "nvlinkLineRateMbps", gpu->nvlink_mbytes_per_s);
	abi_set(info, "nvlinkLinkDataRateKiBps",
		gpu->nvlink_mbytes_per_s * UINT64_C(1000000) / KIB);
	abi_set(info, "localDeviceLinkNumber", number);
	describe_end(abi_at(info, "localDeviceInfo", 0), "GPU", gpu->address, gpu->device_id,
		     gpu->vendor_id);

	struct abi_view remote = abi_at(info, "remoteDeviceInfo", 0);
	abi_set(info, "connected", link->peer != SIM_PEER_NONE);
	if (link->peer == SIM_PEER_NONE) {
		abi_set(remote, "deviceType", abi_const(abi, DEVICE_INFO "DEVICE_TYPE_NONE"));
		return;
	}
	abi_set(info, "remoteDeviceLinkNumber", link->peer_link);
	describe_end(remote, link->peer == SIM_PEER_GPU ? "GPU" : "SWITCH", link->peer_address,
		     link->peer_device_id, gpu->vendor_id);
}

static uint64_t discovered_links(const struct sim_gpu *gpu)
{
	return BIT(gpu->nvlink_count) - 1;
}

/* The links that a board does not use leave this mask (knvlinkFloorSweep in the driver). */
static uint64_t board_links(const struct sim_gpu *gpu)
{
	uint64_t links = 0;
	FOR_EACH_BIT(i, discovered_links(gpu))
		links |= sim_nvlink_used(gpu, i) ? BIT(i) : 0;
	return gpu->state.first_nvlink_disabled ? links & ~BIT(0) : links;
}

static uint64_t enabled_links(const struct sim_gpu *gpu)
{
	return sim_or(gpu->mig.enabled, false) ? 0 : board_links(gpu);
}

/* Later drivers give a mask again under a second name: as a wide number, and then as a list. */
static void put_links(struct abi_view params, const char *name, const char *later_name,
		      uint64_t links)
{
	drv_set_if_present(params, name, links);
	if (!abi_has(params, later_name))
		return;
	if (abi_member(params, later_name, NULL)->kind != ABI_STRUCT) {
		abi_set(params, later_name, links);
		return;
	}
	abi_set(abi_at(params, later_name, 0), "lenMasks", links != 0);
	abi_set(abi_at(params, later_name, 0), "masks", links);
}

static drv_status get_caps(struct drv_call *call)
{
	static const char *const versions[] = { "lowestNvlinkVersion", "highestNvlinkVersion",
						"lowestNciVersion", "highestNciVersion" };
	const struct sim_gpu *gpu = call->gpu;
	memset(call->params.bytes, 0, call->params.type->size);
	if (enabled_links(gpu))
		put_caps(call->params);
	for (size_t i = 0; i < COUNT(versions); i++)
		abi_set(call->params, versions[i], version_code(call->abi, gpu->nvlink_version));
	put_links(call->params, "discoveredLinkMask", "discoveredLinks", discovered_links(gpu));
	put_links(call->params, "enabledLinkMask", "enabledLinks", board_links(gpu));
	return DRV_OK;
}

/* With no NVLink, or under MIG, this succeeds with an empty mask. */
static drv_status get_status(struct drv_call *call)
{
	uint64_t links = enabled_links(call->gpu);
	memset(call->params.bytes, 0, call->params.type->size);
	put_links(call->params, "enabledLinkMask", "enabledLinks", links);
	FOR_EACH_BIT(i, links)
		describe_link(abi_at(call->params, "linkInfo", i), call->gpu, i);
	return DRV_OK;
}

/* From 580 the links may be named in either member. */
static drv_status requested_links(const struct drv_call *call, uint64_t *links)
{
	*links = abi_get(call->params, "linkMask");
	if (abi_has(call->params, "links") && abi_get(call->params, "links.lenMasks"))
		*links = abi_get(call->params, "links.masks");
	if (!enabled_links(call->gpu))
		return DRV_NOT_SUPPORTED;
	return *links & ~enabled_links(call->gpu) ? DRV_INVALID_ARGUMENT : DRV_OK;
}

/* Every link carries as much as the PCIe link does. */
static uint64_t traffic_kib(const struct drv_call *call, bool received)
{
	struct sim_totals totals;
	sim_read_load_totals(call->model->machine, call->gpu, call->now_ns, &totals);
	return (uint64_t)sim_or(received ? totals.pcie_rx_bytes : totals.pcie_tx_bytes, 0) / KIB;
}

static bool is_counter(const struct drv_call *call, uint64_t code, const char *const names[2])
{
	return code == drv_const(call->abi, COUNTER, names[0]) ||
	       code == drv_const(call->abi, COUNTER, names[1]);
}

/* What each kind of error shows in. NVLink 5 has counters of its own, and only in version 2. */
static const struct error_counter {
	const char *name;
	enum {
		FIRST_CONTROL,
		SECOND_CONTROL,
		NVLINK_5
	} family;
	enum sim_nvlink_error kind;
} error_counters[] = {
	{ "DL_TX_ERR_REPLAY", FIRST_CONTROL, SIM_NVLINK_REPLAY },
	{ "DL_TX_ERR_RECOVERY", FIRST_CONTROL, SIM_NVLINK_RECOVERY },
	{ "DL_RX_ERR_CRC_FLIT", FIRST_CONTROL, SIM_NVLINK_CRC },
	{ "ERR_DL_TX_ERR_REPLAY", SECOND_CONTROL, SIM_NVLINK_REPLAY },
	{ "ERR_DL_TX_ERR_RECOVERY", SECOND_CONTROL, SIM_NVLINK_RECOVERY },
	{ "ERR_DL_RX_ERR_CRC_FLIT", SECOND_CONTROL, SIM_NVLINK_CRC },
	{ "PLR_XMIT_RETRY_EVENTS", NVLINK_5, SIM_NVLINK_REPLAY },
	{ "LINK_ERROR_RECOVERY_COUNTER", NVLINK_5, SIM_NVLINK_RECOVERY },
	{ "LINK_RECOVERY_SUCCESSFUL_COUNTER", NVLINK_5, SIM_NVLINK_RECOVERY },
	{ "RCV_ERRORS", NVLINK_5, SIM_NVLINK_CRC },
	{ "EFFECTIVE_ERRORS", NVLINK_5, SIM_NVLINK_CRC },
	{ "SYMBOL_ERRORS", NVLINK_5, SIM_NVLINK_CRC },
};

static uint64_t count_errors(const struct drv_call *call, bool by_second_control, uint64_t code,
			     uint32_t link)
{
	bool is_fifth = call->gpu->nvlink_version >= 5;
	for (size_t i = 0; i < COUNT(error_counters); i++) {
		const struct error_counter *counter = &error_counters[i];
		if ((counter->family != FIRST_CONTROL) == by_second_control &&
		    (counter->family == NVLINK_5) == is_fifth &&
		    code == drv_const(call->abi, COUNTER, counter->name))
			return (uint64_t)sim_counter_read(
				&call->gpu->state.link_errors.nvlink[link][counter->kind]);
	}
	return 0;
}

/* A counter's place in the reply is the number of its bit in the mask. */
static drv_status get_counters(struct drv_call *call)
{
	static const char *const sent[] = { "TL_TX0", "TL_TX1" };
	static const char *const received[] = { "TL_RX0", "TL_RX1" };
	uint64_t links = 0, mask = abi_get(call->params, "counterMask");
	drv_status status = requested_links(call, &links);
	if (status)
		return status;
	FOR_EACH_BIT(link, links) {
		struct abi_view values = abi_at(call->params, "counters", link);
		memset(values.bytes, 0, values.type->size);
		FOR_EACH_BIT(bit, mask) {
			bool inward = is_counter(call, BIT(bit), received);
			bool is_traffic = inward || is_counter(call, BIT(bit), sent);
			abi_set_at(values, "value", bit,
				   is_traffic ? traffic_kib(call, inward)
					      : count_errors(call, false, BIT(bit), link));
		}
	}
	return DRV_OK;
}

static uint64_t numbered_counter(const struct drv_call *call, uint64_t number, uint32_t link)
{
	static const char *const sent[] = { "TP_TX_DATA", "TP_TX_RAW" };
	static const char *const received[] = { "TP_RX_DATA", "TP_RX_RAW" };
	static const char *const rates[] = { "EFFECTIVE_BER", "SYMBOL_BER" };
	static const char *const traffic[SIM_NVLINK_TRAFFIC_KINDS] = { "XMIT_PACKETS", "XMIT_BYTES",
								       "RCV_PACKETS", "RCV_BYTES" };
	const struct sim_gpu *gpu = call->gpu;
	if (gpu->nvlink_version >= 5) {
		for (enum sim_nvlink_traffic kind = 0; kind < SIM_NVLINK_TRAFFIC_KINDS; kind++)
			if (number == drv_const(call->abi, COUNTER, traffic[kind]))
				return (uint64_t)sim_nvlink_traffic(call->model->machine, gpu, link,
								    kind);
		if (is_counter(call, number, rates))
			return (uint64_t)sim_nvlink_error_rate(sim_counter_read(
				&gpu->state.link_errors.nvlink[link][SIM_NVLINK_CRC]));
	}
	bool inward = is_counter(call, number, received);
	return inward || is_counter(call, number, sent) ? traffic_kib(call, inward)
							: count_errors(call, true, number, link);
}

/* There are more counters than places in the reply, so those asked for come in rising order. */
static drv_status get_counters_v2(struct drv_call *call)
{
	uint64_t links = 0;
	size_t room = abi_member(call->params, "counter", NULL)->columns, place = 0;
	drv_status status = requested_links(call, &links);
	if (status)
		return status;
	for (size_t number = 0; number < 64 * abi_count(call->params, "counterMask"); number++) {
		if (!(abi_get_at(call->params, "counterMask", number / 64) & BIT(number % 64)))
			continue;
		if (place == room)
			return DRV_INVALID_ARGUMENT;
		FOR_EACH_BIT(link, links) {
			struct abi_view value =
				abi_at(call->params, "counter", link * room + place);
			abi_set(value, "overFlow", false);
			abi_set(value, "value", numbered_counter(call, number, link));
		}
		place++;
	}
	return DRV_OK;
}

/* Without a fabric this succeeds too (subdevice_ctrl_gpu_kernel.c). */
static drv_status get_fabric(struct drv_call *call)
{
	static const char *const states[] = { "UNSUPPORTED", "NOT_STARTED", "IN_PROGRESS",
					      "COMPLETE" };
	static const char *const aspects[SIM_FABRIC_ASPECTS] = {
		[SIM_FABRIC_DEGRADED] = HEALTH "DEGRADED_BW",
		[SIM_FABRIC_ROUTE_RECOVERY] = HEALTH "ROUTE_UPDATE",
		[SIM_FABRIC_ROUTE_UNHEALTHY] = HEALTH "CONNECTION_UNHEALTHY",
		[SIM_FABRIC_ACCESS_TIMEOUT] = HEALTH "ACCESS_TIMEOUT_RECOVERY",
		[SIM_FABRIC_CONFIGURATION] = HEALTH "INCORRECT_CONFIGURATION",
		[SIM_FABRIC_PARTITION_ASSIGNED] = HEALTH "PARTITION_ASSIGNED",
	};
	struct sim_fabric fabric = sim_gpu_fabric(call->gpu);
	abi_set(call->params, "state",
		drv_const(call->abi, "NV2080_CTRL_GPU_FABRIC_PROBE_STATE_", states[fabric.state]));
	if (fabric.state != SIM_FABRIC_COMPLETED)
		return DRV_OK;
	abi_set(call->params, "status", fabric.rm_status);
	if (fabric.rm_status)
		return DRV_OK;
	uint64_t mask = 0;
	for (size_t i = 0; i < COUNT(aspects); i++)
		if (abi_bitfield(call->abi, aspects[i]))
			mask |= abi_bits_put(call->abi, aspects[i], fabric.health[i]);
	for (size_t i = 0; i < sizeof(fabric.cluster); i++)
		abi_set_at(call->params, "clusterUuid", i, fabric.cluster[i]);
	drv_set_if_present(call->params, "fabricCliqueId", fabric.clique);
	drv_set_if_present(call->params, "fabricHealthMask", mask);
	drv_set_if_present(call->params, "fabricHealthSummary", fabric.summary);
	return DRV_OK;
}

const struct drv_control_handler drv_nvlink_controls[] = {
	{ "NV2080_CTRL_CMD_GET_GPU_FABRIC_PROBE_INFO", get_fabric },
	{ "NV2080_CTRL_CMD_NVLINK_GET_NVLINK_CAPS", get_caps },
	{ "NV2080_CTRL_CMD_NVLINK_GET_COUNTERS", get_counters },
	{ "NV2080_CTRL_CMD_NVLINK_GET_COUNTERS_V2", get_counters_v2 },
	{ "NV2080_CTRL_CMD_NVLINK_GET_NVLINK_STATUS", get_status },
	{ 0 },
};

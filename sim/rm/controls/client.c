// SPDX-License-Identifier: MIT
/* Controls on a client: the GPUs that the driver knows, and the client's handles. */
#include "sim/machine/attach.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

/* RM knows a GPU by its id only while it runs (gpu_mgr.c). */
static struct sim_gpu *running_gpu(const struct drv_call *call, uint64_t id)
{
	struct sim_gpu *gpu = sim_gpu_by_id(call->model->machine, (uint32_t)id);
	return gpu && gpu->state.started ? gpu : NULL;
}

static void list_ids(const struct drv_call *call, const char *member, uint32_t gpu_count,
		     bool running_only)
{
	size_t count = 0;
	for (uint32_t i = 0; i < gpu_count; i++) {
		const struct sim_gpu *gpu = &call->model->machine->gpus[i];
		if (sim_gpu_bound(gpu) && (gpu->state.started || !running_only))
			abi_set_at(call->params, member, count++, gpu->gpu_id);
	}
	while (count < abi_count(call->params, member))
		abi_set_at(call->params, member, count++,
			   abi_const(call->abi, "NV0000_CTRL_GPU_INVALID_ID"));
}

static drv_status get_probed_ids(struct drv_call *call)
{
	list_ids(call, "gpuIds", call->model->machine->gpu_count, false);
	list_ids(call, "excludedGpuIds", 0, false);
	return DRV_OK;
}

static drv_status get_attached_ids(struct drv_call *call)
{
	list_ids(call, "gpuIds", call->model->machine->gpu_count, true);
	return DRV_OK;
}

/* This only validates the ids, and starts nothing (client_resource.c). */
static drv_status attach_ids(struct drv_call *call)
{
	if (abi_get(call->params, "gpuIds") ==
	    abi_const(call->abi, "NV0000_CTRL_GPU_ATTACH_ALL_PROBED_IDS"))
		return DRV_OK;
	for (size_t i = 0; i < abi_count(call->params, "gpuIds"); i++) {
		uint64_t id = abi_get_at(call->params, "gpuIds", i);
		if (id == abi_const(call->abi, "NV0000_CTRL_GPU_INVALID_ID"))
			break;
		if (!sim_gpu_by_id(call->model->machine, (uint32_t)id))
			return DRV_INVALID_ARGUMENT;
	}
	return DRV_OK;
}

static drv_status get_id_info(struct drv_call *call)
{
	const struct sim_gpu *gpu = running_gpu(call, abi_get(call->params, "gpuId"));
	if (!gpu)
		return DRV_INVALID_ARGUMENT;
	abi_set(call->params, "gpuFlags",
		abi_bits_put(call->abi, "NV0000_CTRL_GPU_ID_INFO_IN_USE",
			     gpu->state.open_count > 0));
	abi_set(call->params, "deviceInstance", gpu->device_instance);
	abi_set(call->params, "subDeviceInstance", 0);
	abi_set(call->params, "sliStatus", 0);
	abi_set(call->params, "boardId", (uint64_t)sim_or(gpu->details.board_id, gpu->gpu_id));
	abi_set(call->params, "gpuInstance", gpu->device_instance);
	/* This is the node of the GPU's own memory, not the one nearest to it. */
	abi_set(call->params, "numaId", abi_const(call->abi, "NV0000_CTRL_NO_NUMA_NODE"));
	return DRV_OK;
}

static drv_status get_pci_info(struct drv_call *call)
{
	const struct sim_gpu *gpu =
		sim_gpu_by_id(call->model->machine, (uint32_t)abi_get(call->params, "gpuId"));
	/* (gpu_mgr.c) */
	if (!gpu)
		return DRV_NOT_FOUND;
	abi_set(call->params, "domain", gpu->address.domain);
	abi_set(call->params, "bus", gpu->address.bus);
	abi_set(call->params, "slot", gpu->address.device);
	return DRV_OK;
}

static uint64_t p2p_caps(const struct abi *abi, const struct sim_gpu *a, const struct sim_gpu *b)
{
	static const char prefix[] = "NV0000_CTRL_SYSTEM_GET_P2P_CAPS_";
	uint64_t transfers = drv_bits(abi, prefix, "WRITES_SUPPORTED", true) |
			     drv_bits(abi, prefix, "READS_SUPPORTED", true);
	enum sim_peer_path path = sim_peer_path(a, b);
	if (path == SIM_PEER_LOOPBACK)
		return transfers | drv_bits(abi, prefix, "LOOPBACK_SUPPORTED", true);
	if (path == SIM_PEER_BY_NVLINK)
		return transfers | drv_bits(abi, prefix, "NVLINK_SUPPORTED", true) |
		       drv_bits(abi, prefix, "ATOMICS_SUPPORTED", true);
	return path == SIM_PEER_BY_PCIE ? transfers | drv_bits(abi, prefix, "PCI_SUPPORTED", true)
					: 0;
}

/* With an empty second group, the first is compared with itself (client_resource.c). */
static drv_status get_p2p_matrix(struct drv_call *call)
{
	struct abi_view params = call->params;
	size_t rows = abi_get(params, "grpACount"), columns = abi_get(params, "grpBCount");
	size_t most = abi_count(params, "gpuIdGrpA");
	if (!rows || rows > most || columns > most)
		return DRV_INVALID_ARGUMENT;
	const char *second_group = columns ? "gpuIdGrpB" : "gpuIdGrpA";
	for (size_t row = 0; row < rows; row++) {
		for (size_t column = 0; column < (columns ? columns : rows); column++) {
			struct sim_gpu *a = running_gpu(call, abi_get_at(params, "gpuIdGrpA", row));
			struct sim_gpu *b =
				running_gpu(call, abi_get_at(params, second_group, column));
			if (!a || !b)
				return DRV_INVALID_ARGUMENT;
			if (a->state.hung || b->state.hung)
				return drv_blocked;
			abi_set_at(params, "p2pCaps", row * most + column,
				   p2p_caps(call->abi, a, b));
		}
	}
	return DRV_OK;
}

static drv_status get_build_version(struct drv_call *call)
{
	abi_set_text(call->params, "driverVersionBuffer", call->model->machine->driver_version);
	abi_set_text(call->params, "versionBuffer", call->model->machine->driver_version);
	abi_set_text(call->params, "titleBuffer", "rmtool-sim");
	return DRV_OK;
}

static drv_status get_database_info(struct drv_call *call)
{
	uint64_t count = 0;
	for (const struct drv_object *client = call->model->clients; client;
	     client = client->sibling)
		count++;
	abi_set(call->params, "clientCount", count);
	abi_set(call->params, "resourceCount", call->model->object_count);
	return DRV_OK;
}

/* (client_resource.c) */
static drv_status get_handle_info(struct drv_call *call)
{
	static const char prefix[] = "NV0000_CTRL_CMD_CLIENT_GET_HANDLE_INFO_INDEX_";
	const struct drv_object *object =
		drv_object_find(call->object, (uint32_t)abi_get(call->params, "hObject"));
	if (!object)
		return "NV_ERR_OBJECT_NOT_FOUND";
	uint64_t index = abi_get(call->params, "index");
	if (index == drv_const(call->abi, prefix, "PARENT"))
		abi_set(call->params, "data.hResult", object->parent ? object->parent->handle : 0);
	else if (index == drv_const(call->abi, prefix, "CLASSID"))
		abi_set(call->params, "data.iResult", object->class->id);
	else
		return DRV_INVALID_ARGUMENT;
	return DRV_OK;
}

const struct drv_control_handler drv_client_controls[] = {
	{ "NV0000_CTRL_CMD_GPU_GET_PROBED_IDS", get_probed_ids },
	{ "NV0000_CTRL_CMD_GPU_GET_ATTACHED_IDS", get_attached_ids },
	{ "NV0000_CTRL_CMD_GPU_ATTACH_IDS", attach_ids },
	{ "NV0000_CTRL_CMD_GPU_GET_ID_INFO", get_id_info },
	{ "NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2", get_id_info },
	{ "NV0000_CTRL_CMD_GPU_GET_PCI_INFO", get_pci_info },
	{ "NV0000_CTRL_CMD_SYSTEM_GET_P2P_CAPS_MATRIX", get_p2p_matrix },
	{ "NV0000_CTRL_CMD_SYSTEM_GET_BUILD_VERSION_V2", get_build_version },
	{ "NV0000_CTRL_CMD_SYSTEM_GET_CLIENT_DATABASE_INFO", get_database_info },
	{ "NV0000_CTRL_CMD_CLIENT_GET_HANDLE_INFO", get_handle_info },
	{ 0 },
};

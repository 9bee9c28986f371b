// SPDX-License-Identifier: MIT
/* Controls that say what a GPU is (subdevice_ctrl_gpu_kernel.c, device_ctrl.c). */
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/condition.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

static drv_status get_name(struct drv_call *call)
{
	const char *name = call->gpu->name;
	if (!name[0])
		return DRV_NOT_SUPPORTED;
	bool ascii = abi_get(call->params, "gpuNameStringFlags") ==
		     abi_const(call->abi, "NV2080_CTRL_GPU_GET_NAME_STRING_FLAGS_TYPE_ASCII");
	size_t wide_count = abi_count(call->params, "gpuNameString.unicode");
	if (ascii || !wide_count) {
		abi_set_text(call->params, "gpuNameString.ascii", name);
		return DRV_OK;
	}
	size_t length = strnlen(name, wide_count - 1);
	for (size_t i = 0; i < wide_count; i++)
		abi_set_at(call->params, "gpuNameString.unicode", i,
			   i < length ? (uint8_t)name[i] : 0);
	return DRV_OK;
}

static drv_status get_chip_name(struct drv_call *call)
{
	abi_set_text(call->params, "gpuShortNameString", call->gpu->chip.name);
	return DRV_OK;
}

static drv_status get_uuid(struct drv_call *call)
{
	const struct sim_gpu *gpu = call->gpu;
	uint64_t format = abi_bits_get(call->abi, "NV2080_GPU_CMD_GPU_GET_GID_FLAGS_FORMAT",
				       abi_get(call->params, "flags"));
	bool binary =
		format == abi_const(call->abi, "NV2080_GPU_CMD_GPU_GET_GID_FLAGS_FORMAT_BINARY");
	size_t size = 0, length = binary ? sizeof(gpu->uuid_bytes) : strlen(gpu->uuid) + 1;
	uint8_t *data = abi_bytes(call->params, "data", &size);
	memset(data, 0, size);
	memcpy(data, binary ? (const void *)gpu->uuid_bytes : gpu->uuid, length);
	abi_set(call->params, "length", length);
	return DRV_OK;
}

static drv_status get_id(struct drv_call *call)
{
	abi_set(call->params, "gpuId", call->gpu->gpu_id);
	return DRV_OK;
}

static drv_status get_architecture(struct drv_call *call)
{
	abi_set(call->params, "architecture", call->gpu->chip.architecture_id);
	abi_set(call->params, "implementation", call->gpu->chip.implementation_id);
	abi_set(call->params, "revision", call->gpu->revision);
	abi_set(call->params, "subRevision", 0);
	return DRV_OK;
}

/* "96.00.74.00.0D" is the four bytes of the revision, then the OEM's one. */
static drv_status get_bios_info(struct drv_call *call)
{
	enum {
		VERSION_BYTES = 5
	};
	uint64_t version = 0;
	const char *text = sim_gpu_vbios(call->gpu);
	for (int i = 0; i < VERSION_BYTES; i++) {
		char *end = NULL;
		version = version << 8 | (strtoul(text, &end, 16) & UINT8_MAX);
		if (end == text || *end != (i < VERSION_BYTES - 1 ? '.' : '\0'))
			return DRV_NOT_SUPPORTED;
		text = end + 1;
	}
	const struct drv_info known[] = {
		{ "REVISION", (sim_value)(version >> 8) },
		{ "OEM_REVISION", (sim_value)(version & UINT8_MAX) },
	};
	const struct drv_info_list list = { .count_member = "biosInfoListSize",
					    .list_member = "biosInfoList",
					    .max_count = "NV2080_CTRL_BIOS_INFO_MAX_SIZE",
					    .prefix = "NV2080_CTRL_BIOS_INFO_INDEX_",
					    .known = known,
					    .known_count = COUNT(known) };
	return drv_answer_info_list(call, &list);
}

static drv_status get_board_info(struct drv_call *call)
{
	if (!call->gpu->serial[0] && !call->gpu->part_number[0])
		return DRV_NOT_SUPPORTED;
	memset(call->params.bytes, 0, call->params.type->size);
	abi_set_text(call->params, "serialNumber", call->gpu->serial);
	abi_set_text(call->params, "productPartNumber", call->gpu->part_number);
	return DRV_OK;
}

static const char *mig_mode(const struct sim_mig *mig)
{
	if (!sim_has(mig->enabled))
		return "UNSUPPORTED";
	if (sim_or(mig->pending_enabled, mig->enabled) != mig->enabled)
		return mig->enabled ? "DISABLE_PENDING" : "ENABLE_PENDING";
	return mig->enabled ? "ENABLED" : "DISABLED";
}

/* The headers have no name for this index, but real firmware answers it. */
static sim_value unnamed_info(const struct drv_call *call, uint64_t index)
{
	(void)call;
	return index == 0x11 ? 0 : SIM_NA;
}

/* The constant answers are those of a GeForce RTX 3060. */
static drv_status get_info(struct drv_call *call)
{
	const struct sim_gpu *gpu = call->gpu;
	const struct drv_info known[] = {
		{ "GPU_SMC_MODE",
		  (sim_value)drv_const(call->abi, "NV2080_CTRL_GPU_INFO_GPU_SMC_MODE_",
				       mig_mode(&gpu->mig)) },
		{ "GPU_SM_VERSION", drv_sm_version(&gpu->chip) },
		{ "SYSMEM_ACCESS", true },
		{ "DISPLAY_ENABLED", !gpu->data_center },
		{ "GEMINI_BOARD", false },
		{ "GLOBAL_POISON_FUSE_ENABLED", gpu->data_center && sim_has(gpu->mig.enabled) },
		{ "GPU_DEBUGGING_CAPABILITY", true },
		{ "GPU_PROFILING_CAPABILITY", true },
		{ "DMABUF_CAPABILITY", true },
		{ "CMP_SKU", false },
		{ "GPU_LOCAL_EGM_CAPABILITY", gpu->details.egm == 1 },
	};
	const struct drv_info_list list = { .count_member = "gpuInfoListSize",
					    .list_member = "gpuInfoList",
					    .max_count = "NV2080_CTRL_GPU_INFO_MAX_LIST_SIZE",
					    .prefix = "NV2080_CTRL_GPU_INFO_INDEX_",
					    .known = known,
					    .known_count = COUNT(known),
					    .other = unnamed_info };
	return drv_answer_info_list(call, &list);
}

static drv_status get_virtualization(struct drv_call *call)
{
	static const char *const modes[] = { [SIM_BARE_METAL] = "NONE",
					     [SIM_PASS_THROUGH] = "NMOS",
					     [SIM_VGPU_GUEST] = "VGX",
					     [SIM_VGPU_HOST] = "HOST_VGPU" };
	enum sim_virtualization mode = sim_gpu_virtualization(call->gpu);
	abi_set(call->params, "virtualizationMode",
		drv_const(call->abi, "NV0080_CTRL_GPU_VIRTUALIZATION_MODE_", modes[mode]));
	drv_set_if_present(call->params, "isGridBuild", mode == SIM_VGPU_GUEST);
	return DRV_OK;
}

/* The firmware decides; here the name does. GeForce and data-centre boards have no bit. */
static drv_status get_brands(struct drv_call *call)
{
	static const struct {
		const char *word, *brand;
	} brands[] = { { "Quadro", "QUADRO" },
		       { "NVIDIA RTX", "QUADRO" },
		       { "NVS", "NVS" },
		       { "TITAN", "TITAN" } };
	uint64_t bits = 0;
	for (size_t i = 0; i < COUNT(brands); i++)
		if (strstr(call->gpu->name, brands[i].word))
			bits |= drv_const(call->abi, "NV0080_CTRL_GPU_GET_BRAND_CAPS_",
					  brands[i].brand);
	abi_set(call->params, "brands", bits);
	return DRV_OK;
}

static drv_status count_subdevices(struct drv_call *call)
{
	abi_set(call->params, "numSubDevices", 1);
	return DRV_OK;
}

static drv_status get_time(struct drv_call *call)
{
	abi_set(call->params, "time_nsec", drv_timer_ns(call->model, call->now_ns));
	return DRV_OK;
}

/* (gpu.c) */
static drv_status get_reset_status(struct drv_call *call)
{
	abi_set(call->params, "bResetRequired", sim_gpu_need(call->gpu) == SIM_RECOVERY_RESET);
	return DRV_OK;
}

static drv_status get_drain_status(struct drv_call *call)
{
	abi_set(call->params, "bDrainRecommended",
		sim_gpu_need(call->gpu) == SIM_RECOVERY_DRAIN_AND_RESET);
	return DRV_OK;
}

const struct drv_control_handler drv_gpu_controls[] = {
	{ "NV2080_CTRL_CMD_GPU_GET_NAME_STRING", get_name },
	{ "NV2080_CTRL_CMD_GPU_GET_SHORT_NAME_STRING", get_chip_name },
	{ "NV2080_CTRL_CMD_GPU_GET_GID_INFO", get_uuid },
	{ "NV2080_CTRL_CMD_GPU_GET_ID", get_id },
	{ "NV2080_CTRL_CMD_MC_GET_ARCH_INFO", get_architecture },
	{ "NV2080_CTRL_CMD_BIOS_GET_INFO_V2", get_bios_info },
	{ "NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO", get_board_info },
	{ "NV2080_CTRL_CMD_GPU_GET_INFO", get_info },
	{ "NV2080_CTRL_CMD_GPU_GET_INFO_V2", get_info },
	{ "NV2080_CTRL_CMD_GPU_GET_RESET_STATUS", get_reset_status },
	{ "NV2080_CTRL_CMD_GPU_GET_DRAIN_AND_RESET_STATUS", get_drain_status },
	{ "NV2080_CTRL_CMD_TIMER_GET_TIME", get_time },
	{ "NV0080_CTRL_CMD_GPU_GET_VIRTUALIZATION_MODE", get_virtualization },
	{ "NV0080_CTRL_CMD_GPU_GET_BRAND_CAPS", get_brands },
	{ "NV0080_CTRL_CMD_GPU_GET_NUM_SUBDEVICES", count_subdevices },
	{ 0 },
};

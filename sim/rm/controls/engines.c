// SPDX-License-Identifier: MIT
/* Controls about engines and their classes (subdevice_ctrl_gpu_kernel.c, kernel_graphics.c). */
#include <string.h>

#include "lib/base/util.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/engines.h"
#include "sim/rm/objects/mig.h"

struct word_list {
	uint32_t words[SIM_MAX_CLASSES + SIM_MAX_ENGINES];
	size_t count;
};

/*
 * Writes a list to an array, or through a pointer. There the count says how much room there is,
 * and a null pointer asks only for the count.
 */
static drv_status give_list(const struct drv_call *call, const char *count_member,
			    const char *list_member, const struct word_list *list,
			    drv_status no_room)
{
	size_t room = abi_get(call->params, count_member);
	abi_set(call->params, count_member, list->count);
	if (abi_member(call->params, list_member, NULL)->kind != ABI_POINTER) {
		if (list->count > abi_count(call->params, list_member))
			return no_room;
		for (size_t i = 0; i < list->count; i++)
			abi_set_at(call->params, list_member, i, list->words[i]);
		return DRV_OK;
	}
	uint64_t address = abi_get(call->params, list_member);
	if (!address)
		return DRV_OK;
	if (room < list->count)
		return no_room;
	return drv_copy_out(call, address, list->words, list->count * sizeof(list->words[0]));
}

static drv_status get_engines(struct drv_call *call)
{
	drv_status status = drv_mig_check_engines(call);
	if (status)
		return status;
	struct sim_engine engines[SIM_MAX_ENGINES];
	struct word_list list = { 0 };
	for (size_t i = 0, count = sim_gpu_engines(call->gpu, engines); i < count; i++) {
		uint64_t type = 0;
		if (drv_engine_listed_type(call->abi, &engines[i], &type))
			list.words[list.count++] = (uint32_t)type;
	}
	return give_list(call, "engineCount", "engineList", &list, "NV_ERR_BUFFER_TOO_SMALL");
}

static bool find_engine(const struct drv_call *call, const char *type_member,
			struct sim_engine *engine)
{
	struct sim_engine engines[SIM_MAX_ENGINES];
	for (size_t i = 0, count = sim_gpu_engines(call->gpu, engines); i < count; i++) {
		*engine = engines[i];
		if (drv_engine_has_type(call->abi, engine, abi_get(call->params, type_member)))
			return true;
	}
	return false;
}

/* With no engine, all of the GPU's classes (gpu_resource_desc.c). */
static drv_status give_classes(const struct drv_call *call, const struct sim_engine *engine)
{
	struct sim_class classes[SIM_MAX_CLASSES];
	struct word_list list = { 0 };
	for (size_t i = 0, count = sim_gpu_classes(call->model->machine, call->gpu, classes);
	     i < count; i++) {
		const struct abi_class *class = abi_class(call->abi, classes[i].name);
		uint64_t id = class ? class->id : 0;
		bool exists = class || abi_find_const(call->abi, classes[i].name, &id);
		if (exists && (!engine || engine->kind == classes[i].engine))
			list.words[list.count++] = (uint32_t)id;
	}
	return give_list(call, "numClasses", "classList", &list, "NV_ERR_INVALID_PARAM_STRUCT");
}

static drv_status get_classes(struct drv_call *call)
{
	return give_classes(call, NULL);
}

/* Both refusals reach the kernel's log (subdevice_ctrl_gpu_kernel.c). */
static drv_status get_engine_classes(struct drv_call *call)
{
	struct sim_engine engine;
	drv_status status = drv_mig_check_instance(call);
	if (status) {
		sim_log(call->model->machine,
			"NVRM: nvCheckOkFailedNoLog: Check failed: [%s] (0x%08X) returned from "
			"kmigmgrGetInstanceRefFromDevice @ subdevice_ctrl_gpu_kernel.c",
			status, drv_status_code(call->abi, status));
		return status;
	}
	if (find_engine(call, "engineType", &engine))
		return give_classes(call, &engine);
	sim_log(call->model->machine,
		"NVRM: subdeviceCtrlCmdGpuGetEngineClasslist_IMPL: "
		"NV2080_CTRL_CMD_GPU_GET_ENGINE_CLASSLIST Invalid engine ID 0x%x",
		(unsigned)abi_get(call->params, "engineType"));
	return DRV_INVALID_ARGUMENT;
}

/* (kernel_ce_ctrl.c) */
static drv_status get_copy_caps(struct drv_call *call)
{
	struct sim_engine engine;
	if (!find_engine(call, "ceEngineType", &engine) || engine.kind != SIM_ENGINE_COPY)
		return DRV_NOT_SUPPORTED;
	drv_status status = drv_mig_check_instance(call);
	if (status)
		return status;
	const struct drv_info caps[] = {
		{ "NV2080_CTRL_CE_CAPS_CE_GRCE", engine.graphics_copy },
		{ "NV2080_CTRL_CE_CAPS_CE_SHARED", engine.graphics_copy },
		{ "NV2080_CTRL_CE_CAPS_CE_SYSMEM", true },
		{ "NV2080_CTRL_CE_CAPS_CE_SYSMEM_READ", !engine.graphics_copy },
		{ "NV2080_CTRL_CE_CAPS_CE_SYSMEM_WRITE", !engine.graphics_copy },
		{ "NV2080_CTRL_CE_CAPS_CE_P2P", true },
		{ "NV2080_CTRL_CE_CAPS_CE_NVLINK_P2P",
		  !engine.graphics_copy && call->gpu->nvlink_count },
		{ "NV2080_CTRL_CE_CAPS_CE_SUPPORTS_NONPIPELINED_BL", true },
		{ "NV2080_CTRL_CE_CAPS_CE_DECOMP_SUPPORTED", engine.decompresses },
	};
	size_t size = 0;
	uint8_t *table = abi_bytes(call->params, "capsTbl", &size);
	memset(table, 0, size);
	for (size_t i = 0; i < COUNT(caps); i++)
		if (caps[i].value)
			drv_set_cap(call->abi, caps[i].name, table, size);
	return DRV_OK;
}

static drv_status get_gpc_mask(struct drv_call *call)
{
	abi_set(call->params, "gpcMask", BIT(call->gpu->chip.gpc_count) - 1);
	return drv_mig_check_engines(call);
}

static drv_status get_tpc_mask(struct drv_call *call)
{
	uint32_t gpc = (uint32_t)abi_get(call->params, "gpcId");
	abi_set(call->params, "tpcMask", BIT(sim_gpc_tpc_count(&call->gpu->chip, gpc)) - 1);
	return drv_mig_check_engines(call);
}

static sim_value warps_per_sm(const struct sim_chip *chip)
{
	if (chip->architecture == SIM_TURING)
		return 32;
	bool for_graphics = chip->sm_major == 12 || (chip->sm_major == 8 && chip->sm_minor);
	return for_graphics ? 48 : 64;
}

/* The chips of compute capability 12.0 call themselves 10.4 here (nvidia-3d-init.c). */
static sim_value graphics_sm_version(const struct sim_chip *chip)
{
	static const struct sim_chip gb20x = { .sm_major = 10, .sm_minor = 4 };
	return drv_sm_version(chip->sm_major == 12 && !chip->sm_minor ? &gb20x : chip);
}

static drv_status get_graphics_info(struct drv_call *call)
{
	enum {
		THREADS_PER_WARP = 32
	};
	const struct sim_chip *chip = &call->gpu->chip;
	sim_value sm_count = (sim_value)chip->tpc_count * chip->sm_per_tpc;
	drv_status status = drv_mig_check_engines(call);
	if (status)
		return status;
	const struct drv_info known[] = {
		{ "SM_VERSION", graphics_sm_version(chip) },
		{ "SHADER_PIPE_COUNT", chip->gpc_count },
		{ "SHADER_PIPE_SUB_COUNT", chip->tpc_count },
		{ "GPU_CORE_COUNT", sm_count * chip->cores_per_sm },
		{ "TENSOR_CORE_COUNT", sm_count * chip->tensor_cores_per_sm },
		{ "RT_CORE_COUNT", sm_count * chip->rt_cores_per_sm },
		{ "MAX_WARPS_PER_SM", warps_per_sm(chip) },
		{ "MAX_THREADS_PER_WARP", THREADS_PER_WARP },
		{ "LITTER_NUM_GPCS", chip->gpc_count },
		{ "LITTER_NUM_TPC_PER_GPC", sim_gpc_tpc_count(chip, 0) },
		{ "LITTER_NUM_SM_PER_TPC", chip->sm_per_tpc },
	};
	const struct drv_info_list list = { .count_member = "grInfoListSize",
					    .list_member = "grInfoList",
					    .max_count = "NV2080_CTRL_GR_INFO_MAX_SIZE",
					    .prefix = "NV2080_CTRL_GR_INFO_INDEX_",
					    .known = known,
					    .known_count = COUNT(known) };
	return drv_answer_info_list(call, &list);
}

const struct drv_control_handler drv_engine_controls[] = {
	{ "NV2080_CTRL_CMD_GPU_GET_ENGINES", get_engines },
	{ "NV2080_CTRL_CMD_GPU_GET_ENGINES_V2", get_engines },
	{ "NV2080_CTRL_CMD_GPU_GET_ENGINE_CLASSLIST", get_engine_classes },
	{ "NV0080_CTRL_CMD_GPU_GET_CLASSLIST", get_classes },
	{ "NV0080_CTRL_CMD_GPU_GET_CLASSLIST_V2", get_classes },
	{ "NV2080_CTRL_CMD_CE_GET_CAPS_V2", get_copy_caps },
	{ "NV2080_CTRL_CMD_GR_GET_GPC_MASK", get_gpc_mask },
	{ "NV2080_CTRL_CMD_GR_GET_TPC_MASK", get_tpc_mask },
	{ "NV2080_CTRL_CMD_GR_GET_INFO", get_graphics_info },
	{ "NV2080_CTRL_CMD_GR_GET_INFO_V2", get_graphics_info },
	{ 0 },
};

// SPDX-License-Identifier: MIT
/* Controls that describe the GPU's bus (kern_bus_ctrl.c, kernel_bif.c). */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/page/encodings.h"

#define BUS_INFO "NV2080_CTRL_BUS_INFO_"
#define LINK_CAP BUS_INFO "PCIE_LINK_CAP_"
#define LINK_STATUS BUS_INFO "PCIE_LINK_CTRL_STATUS_"
#define LINK_INDEX BUS_INFO "INDEX_PCIE_GPU_LINK_"

/* As a GeForce RTX 3060 gives them. The first two are the link's registers, less speed and width.
 */
enum {
	OTHER_CAPABILITY_BITS = 0x00453c00,
	OTHER_STATUS_BITS = 0x10000140,
	DMA_FLAGS = 5,
	ASLM_STATUS = 9,
	BAR2_BYTES = 32 << 20,
};

static drv_status get_pci_info(struct drv_call *call)
{
	const struct sim_gpu *gpu = call->gpu;
	abi_set(call->params, "pciDeviceId", (uint32_t)gpu->device_id << 16 | gpu->vendor_id);
	abi_set(call->params, "pciSubSystemId",
		(uint32_t)gpu->subsystem_id << 16 | gpu->subsystem_vendor_id);
	abi_set(call->params, "pciRevisionId", gpu->revision);
	abi_set(call->params, "pciExtDeviceId", gpu->device_id);
	return DRV_OK;
}

static void put_bar(struct abi_view params, size_t index, uint64_t address, uint64_t bytes)
{
	struct abi_view bar = abi_at(params, "pciBarInfo", index);
	abi_set(bar, "barOffset", address);
	abi_set(bar, "barSize", bytes / MIB);
	abi_set(bar, "barSizeBytes", bytes);
}

/* RM always counts a fourth BAR, for I/O ports, which is empty here (kern_bus_gm107.c). */
static drv_status get_bars(struct drv_call *call)
{
	const struct sim_gpu *gpu = call->gpu;
	memset(call->params.bytes, 0, call->params.type->size);
	abi_set(call->params, "pciBarCount", 4);
	put_bar(call->params, 0, gpu->bar0_address, gpu->bar0_bytes);
	put_bar(call->params, 1, gpu->bar1_address, (uint64_t)sim_or(gpu->bar1.total, 0));
	put_bar(call->params, 2, gpu->bar0_address + BAR2_BYTES, BAR2_BYTES);
	return DRV_OK;
}

/* A speed's code is its generation. */
static sim_value link_word(const struct abi *abi, const char *speed_bits, sim_value generation,
			   const char *width_bits, sim_value width, uint64_t other_bits)
{
	if (!sim_has(generation) || !sim_has(width))
		return SIM_NA;
	return (sim_value)(abi_bits_put(abi, speed_bits, (uint64_t)generation) |
			   abi_bits_put(abi, width_bits, (uint64_t)width) | other_bits);
}

/* A narrow slot below a switch leaves the root port as it is. */
static sim_value root_capabilities(const struct drv_call *call)
{
	const struct sim_machine *machine = call->model->machine;
	const struct sim_gpu_state *state = &call->gpu->state;
	const struct sim_pci_device *port = sim_gpu_port(machine, call->gpu), *root = port;
	if (!port || call->gpu->details.root_port_hidden == 1)
		return 0;
	while (root->parent >= 0)
		root = &machine->pci_devices[root->parent];
	if (!root->generation || !root->width)
		return SIM_NA;
	bool is_slot = root == port;
	return link_word(call->abi, LINK_CAP "MAX_SPEED",
			 sim_at_most(root->generation, is_slot ? state->slot_generation : 0),
			 LINK_CAP "MAX_WIDTH",
			 sim_at_most(root->width, is_slot ? state->slot_width : 0),
			 OTHER_CAPABILITY_BITS);
}

/* A bit for each kind of error that has come since the register was last read. */
static sim_value take_latched(const struct drv_call *call, enum sim_pcie_register status)
{
	static const struct {
		enum sim_pcie_error kind;
		const char *bit, *aer_bit;
	} latches[] = {
		{ SIM_PCIE_CORRECTABLE, "ERRORS_CORR_ERROR", "AER_CORR_BAD_TLP" },
		{ SIM_PCIE_NONFATAL, "ERRORS_NON_FATAL_ERROR", "AER_UNCORR_CPL_TIMEOUT" },
		{ SIM_PCIE_FATAL, "ERRORS_FATAL_ERROR", "AER_UNCORR_DLINK_PROTO_ERR" },
	};
	struct sim_link_errors *errors = &call->gpu->state.link_errors;
	uint64_t bits = 0;
	for (size_t i = 0; i < COUNT(latches); i++) {
		int64_t count = sim_counter_read(&errors->pcie[latches[i].kind]);
		if (atomic_exchange(&errors->pcie_seen[status][latches[i].kind], count) < count)
			bits |= drv_const(call->abi, BUS_INFO "PCIE_LINK_",
					  status == SIM_PCIE_AER_STATUS ? latches[i].aer_bit
									: latches[i].bit);
	}
	return (sim_value)bits;
}

static int64_t take_count(struct sim_gpu *gpu, enum sim_pcie_error kind)
{
	int64_t count = sim_pcie_errors(gpu, kind);
	gpu->state.link_errors.pcie_cleared[kind] += count;
	return count;
}

/* Reading a status register clears it for everyone, as does a counter's index with "_CLEAR". */
static sim_value read_errors(const struct drv_call *call, uint64_t index)
{
	const struct abi *abi = call->abi;
	if (index == abi_const(abi, LINK_INDEX "ERRORS"))
		return take_latched(call, SIM_PCIE_GPU_STATUS);
	if (index == abi_const(abi, LINK_INDEX "AER"))
		return take_latched(call, SIM_PCIE_AER_STATUS);
	if (index == abi_const(abi, BUS_INFO "INDEX_PCIE_ROOT_LINK_ERRORS"))
		return sim_gpu_port(call->model->machine, call->gpu)
			       ? take_latched(call, SIM_PCIE_ROOT_STATUS)
			       : 0;
	for (enum sim_pcie_error kind = 0; kind < SIM_PCIE_ERROR_KINDS; kind++) {
		char clearing[64];
		text_format(clearing, sizeof(clearing), "%s_CLEAR", drv_pcie_error_names[kind]);
		if (index == drv_const(abi, LINK_INDEX, drv_pcie_error_names[kind]))
			return sim_pcie_errors(call->gpu, kind);
		if (index == drv_const(abi, LINK_INDEX, clearing))
			return take_count(call->gpu, kind);
	}
	return SIM_NA;
}

/* The GPU's own capability register gives the speed that both ends can do. */
static drv_status get_info(struct drv_call *call)
{
	const struct abi *abi = call->abi;
	const struct sim_gpu *gpu = call->gpu;
	struct sim_reading reading;
	sim_read(call->model->machine, gpu, call->now_ns, &reading);
	sim_value status =
		link_word(abi, LINK_STATUS "LINK_SPEED", reading.pcie_generation,
			  LINK_STATUS "LINK_WIDTH", reading.pcie_width, OTHER_STATUS_BITS);
	sim_value caps =
		link_word(abi, LINK_CAP "MAX_SPEED", sim_gpu_max_generation(gpu),
			  LINK_CAP "MAX_WIDTH", gpu->pcie_max_width, OTHER_CAPABILITY_BITS);
	sim_value generations = drv_pcie_generations(abi, gpu, &reading);
	sim_value type = (sim_value)abi_const(abi, BUS_INFO "TYPE_PCI_EXPRESS");
	bool rooted = sim_gpu_port(call->model->machine, gpu);
	uint64_t space_mib = BIT(sim_address_bits(&gpu->chip)) / MIB;
	const struct drv_info known[] = {
		{ "PCIE_GPU_LINK_CTRL_STATUS", status },
		{ "PCIE_GPU_LINK_CAPS", caps },
		{ "PCIE_GEN_INFO", generations },
		{ "PCIE_ROOT_LINK_CAPS", root_capabilities(call) },
		{ "PCIE_ROOT_LINK_CTRL_STATUS", rooted ? status : 0 },
		{ "PCIE_DOWNSTREAM_LINK_CAPS", root_capabilities(call) },
		{ "PCIE_DOWNSTREAM_LINK_CTRL_STATUS", rooted ? status : 0 },
		{ "PCIE_UPSTREAM_LINK_CAPS", caps },
		{ "PCIE_UPSTREAM_LINK_CTRL_STATUS", status },
		{ "PCIE_UPSTREAM_GEN_INFO", generations },
		{ "PCIE_BOARD_LINK_CAPS", caps },
		{ "PCIE_BOARD_LINK_CTRL_STATUS", status },
		{ "PCIE_BOARD_GEN_INFO", generations },
		{ "PCIE_GEN2_INFO", generations },
		{ "PCIE_ASLM_STATUS", ASLM_STATUS },
		{ "PCIE_GPU_CYA_ASPM",
		  (sim_value)drv_bits(abi, BUS_INFO, "PCIE_GPU_CYA_ASPM_VALID", 1) },
		{ "PCIE_LINK_WIDTH_SWITCH_ERROR_COUNT", 0 },
		{ "PCIE_LINK_SPEED_SWITCH_ERROR_COUNT", 0 },
		{ "MSI_INFO", true },
		{ "TYPE", type },
		{ "INTERFACE_TYPE", type },
		{ "GPU_INTERFACE_TYPE", type },
		{ "CAPS", sim_has(gpu->memory.total)
				  ? 0
				  : (sim_value)abi_const(abi, BUS_INFO "CAPS_CHIP_INTEGRATED") },
		{ "COHERENT_DMA_FLAGS", DMA_FLAGS },
		{ "NONCOHERENT_DMA_FLAGS", DMA_FLAGS },
		{ "GPU_GART_SIZE", (uint32_t)space_mib },
		{ "GPU_GART_SIZE_HI", (sim_value)(space_mib >> 32) },
		{ "GPU_GART_FLAGS",
		  (sim_value)drv_bits(abi, BUS_INFO, "GPU_GART_FLAGS_UNIFIED", 1) },
		{ "SYSMEM_CONNECTION_TYPE",
		  (sim_value)drv_const(abi, BUS_INFO "INDEX_SYSMEM_CONNECTION_TYPE_",
				       gpu->c2c == 1 ? "C2C" : "PCIE") },
		{ "INTLINE", gpu->irq },
		{ "DOMAIN_NUMBER", gpu->address.domain },
		{ "BUS_NUMBER", gpu->address.bus },
		{ "DEVICE_NUMBER", gpu->address.device },
	};
	const struct drv_info_list list = { .count_member = "busInfoListSize",
					    .list_member = "busInfoList",
					    .max_count = BUS_INFO "MAX_LIST_SIZE",
					    .prefix = BUS_INFO "INDEX_",
					    .known = known,
					    .known_count = COUNT(known),
					    .other = read_errors };
	return drv_answer_info_list(call, &list);
}

const struct drv_control_handler drv_bus_info_controls[] = {
	{ "NV2080_CTRL_CMD_BUS_GET_INFO", get_info },
	{ "NV2080_CTRL_CMD_BUS_GET_INFO_V2", get_info },
	{ "NV2080_CTRL_CMD_BUS_GET_PCI_INFO", get_pci_info },
	{ "NV2080_CTRL_CMD_BUS_GET_PCI_BAR_INFO", get_bars },
	{ 0 },
};

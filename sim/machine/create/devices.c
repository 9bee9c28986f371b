// SPDX-License-Identifier: MIT
/* Adding GPUs and other PCI devices to a machine that is being created. */
#include "sim/machine/create/devices.h"
#include "sim/machine/condition.h"

#define INTEL_VENDOR_ID 0x8086
#define ROOT_PORT_DEVICE_ID 0x352a

struct sim_gpu *sim_add_gpu(struct sim_machine *machine)
{
	struct sim_gpu *gpu = &machine->gpus[machine->gpu_count];
	gpu->index = gpu->minor = gpu->device_instance = gpu->nvml_rank = machine->gpu_count++;
	gpu->has_node = true;
	gpu->vendor_id = NVIDIA_VENDOR_ID;
	gpu->revision = 0xa1;
	gpu->numa_node = -1;

	gpu->compute_mode = gpu->persistence = gpu->display_active = SIM_NA;
	gpu->pcie_max_generation = gpu->pcie_device_max_generation = SIM_NA;
	gpu->pcie_max_width = gpu->pcie_replays = SIM_NA;
	gpu->pcie_host_max_generation = gpu->c2c = SIM_NA;
	gpu->power_requested_mw = gpu->power_enforced_mw = SIM_NA;
	gpu->power_default_mw = gpu->power_min_mw = gpu->power_max_mw = SIM_NA;
	gpu->shutdown_celsius = gpu->slowdown_celsius = SIM_NA;
	gpu->gpu_max_celsius = gpu->memory_max_celsius = SIM_NA;
	gpu->mig.enabled = gpu->mig.pending_enabled = SIM_NA;
	sim_mark_missing(&gpu->memory, sizeof(gpu->memory));
	sim_mark_missing(&gpu->bar1, sizeof(gpu->bar1));
	sim_mark_missing(&gpu->max_clocks, sizeof(gpu->max_clocks));
	sim_mark_missing(&gpu->ecc, sizeof(gpu->ecc));
	sim_mark_missing(&gpu->row_remap, sizeof(gpu->row_remap));
	sim_mark_missing(&gpu->retired_pages, sizeof(gpu->retired_pages));
	sim_mark_missing(&gpu->t_limit, sizeof(gpu->t_limit));
	sim_mark_missing(&gpu->throttling, sizeof(gpu->throttling));
	sim_mark_missing(&gpu->details, sizeof(gpu->details));
	sim_mark_missing(&gpu->busy, sizeof(gpu->busy));
	gpu->busy.step = 0;
	gpu->idle = gpu->busy;
	return gpu;
}

int32_t sim_add_pci_device(struct sim_machine *machine, struct sim_pci_device device)
{
	machine->pci_devices[machine->pci_device_count] = device;
	return (int32_t)machine->pci_device_count++;
}

void sim_plug_gpu(struct sim_machine *machine, const struct sim_gpu *gpu, int32_t parent)
{
	struct sim_pci_device device = {
		.kind = SIM_PCI_GPU,
		.address = gpu->address,
		.parent = parent,
		.unit = gpu->index,
		.vendor_id = gpu->vendor_id,
		.device_id = gpu->device_id,
		.numa_node = gpu->numa_node,
		.generation = (uint32_t)sim_or(gpu->busy.pcie_generation, 0),
		.width = (uint32_t)sim_or(gpu->busy.pcie_width, 0),
	};
	sim_add_pci_device(machine, device);
}

static bool root_slot_taken(const struct sim_machine *machine, struct sim_pci_address slot)
{
	for (uint32_t i = 0; i < machine->pci_device_count; i++) {
		struct sim_pci_address other = machine->pci_devices[i].address;
		if (other.domain == slot.domain && other.bus == 0 && other.device == slot.device &&
		    other.function == slot.function)
			return true;
	}
	return false;
}

/* No file has the port's width. Where C2C carries the data, the port is as narrow as the link. */
static int32_t add_root_port(struct sim_machine *machine, const struct sim_gpu *gpu)
{
	sim_value generation = sim_or(gpu->pcie_host_max_generation, gpu->pcie_max_generation);
	sim_value width = gpu->c2c == 1 ? gpu->busy.pcie_width : gpu->pcie_max_width;
	struct sim_pci_device port = {
		.kind = SIM_PCI_BRIDGE,
		.address = { .domain = gpu->address.domain, .device = 1 },
		.parent = -1,
		.vendor_id = INTEL_VENDOR_ID,
		.device_id = ROOT_PORT_DEVICE_ID,
		.numa_node = gpu->numa_node,
		.generation = (uint32_t)sim_or(generation, 0),
		.width = (uint32_t)sim_or(width, 0),
	};
	for (unsigned slot = 9; root_slot_taken(machine, port.address); slot++) {
		port.address.device = (uint8_t)(slot / 8);
		port.address.function = (uint8_t)(slot % 8);
	}
	return sim_add_pci_device(machine, port);
}

void sim_plug_gpus_into_root(struct sim_machine *machine)
{
	int32_t parent = -1;
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &machine->gpus[i];
		bool shares_bus = i > 0 && gpu[-1].address.domain == gpu->address.domain &&
				  gpu[-1].address.bus == gpu->address.bus;
		if (!shares_bus)
			parent = gpu->address.bus == 0 ? -1 : add_root_port(machine, gpu);
		sim_plug_gpu(machine, gpu, parent);
	}
}

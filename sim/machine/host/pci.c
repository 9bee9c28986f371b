// SPDX-License-Identifier: MIT
/* PCI devices and network adapters, as the kernel shows them in sysfs. */
#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/condition.h"
#include "sim/machine/host/pci.h"

#define DRIVERS "/sys/bus/pci/drivers"
#define MAX_DEPTH 8
#define CONFIG_SIZE 64 /* all that a user without CAP_SYS_ADMIN can read */
#define ALL_ONES_WIDTH 63 /* the width field of a register that reads as all ones */

static void device_path(const struct sim_machine *machine, const struct sim_pci_device *device,
			char path[HOST_PCI_PATH_SIZE])
{
	const struct sim_pci_device *chain[MAX_DEPTH] = { device };
	size_t depth = 1;
	for (; depth < MAX_DEPTH && device->parent >= 0; depth++)
		chain[depth] = device = &machine->pci_devices[device->parent];

	text_format(path, HOST_PCI_PATH_SIZE, "/sys/devices/pci%04x:%02x", device->address.domain,
		    device->address.bus);
	while (depth-- > 0) {
		char address[SIM_ADDRESS_SIZE];
		text_append(path, HOST_PCI_PATH_SIZE, "/%s",
			    sim_address_text(chain[depth]->address, address));
	}
}

void host_gpu_path(const struct sim_machine *machine, const struct sim_gpu *gpu,
		   char path[HOST_PCI_PATH_SIZE])
{
	path[0] = '\0';
	for (uint32_t i = 0; i < machine->pci_device_count; i++) {
		const struct sim_pci_device *device = &machine->pci_devices[i];
		if (device->kind == SIM_PCI_GPU && device->unit == gpu->index)
			device_path(machine, device, path);
	}
}

static const char *speed_text(sim_value generation)
{
	static const char *const speeds[] = {
		"Unknown",	  "2.5 GT/s PCIe",  "5.0 GT/s PCIe",  "8.0 GT/s PCIe",
		"16.0 GT/s PCIe", "32.0 GT/s PCIe", "64.0 GT/s PCIe",
	};
	return speeds[generation > 0 && generation < (sim_value)COUNT(speeds) ? generation : 0];
}

/* `kind` is "current" or "max". */
static void write_link(struct sim_tree *tree, const char *kind, sim_value generation,
		       sim_value width)
{
	char name[32];
	text_format(name, sizeof(name), "%s_link_speed", kind);
	tree_print(tree, name, "%s\n", speed_text(generation));
	text_format(name, sizeof(name), "%s_link_width", kind);
	tree_print(tree, name, "%d\n", (int)sim_or(width, 0));
}

static void put_16(uint8_t *bytes, uint32_t value)
{
	bytes[0] = (uint8_t)value;
	bytes[1] = (uint8_t)(value >> 8);
}

static void write_config(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	uint8_t config[CONFIG_SIZE] = { 0 };
	put_16(config + 0x00, gpu->vendor_id);
	put_16(config + 0x02, gpu->device_id);
	put_16(config + 0x04, 0x0406); /* memory space and bus master on, INTx off */
	put_16(config + 0x06, 0x0010); /* has capabilities */
	config[0x08] = gpu->revision;
	put_16(config + 0x0a, gpu->pci_class >> 8);
	put_16(config + 0x2c, gpu->subsystem_vendor_id);
	put_16(config + 0x2e, gpu->subsystem_id);
	if (gpu->state.lost)
		memset(config, 0xff, sizeof(config));
	tree_write(tree, "config", config, sizeof(config));
}

/* The ids beside these files were read at boot, so they stay the same when a GPU is lost. */
void host_write_pci_gpu(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	char path[HOST_PCI_PATH_SIZE];
	host_gpu_path(tree->machine, gpu, path);
	bool lost = gpu->state.lost, asleep = gpu->state.asleep;
	bool sleeps = sim_gpu_can_sleep(gpu);
	struct sim_reading link = gpu->busy;
	sim_apply_condition(gpu, &link);

	tree_enter(tree, "%s", path);
	write_config(tree, gpu);
	write_link(tree, "current", lost ? 0 : link.pcie_generation,
		   lost ? ALL_ONES_WIDTH : link.pcie_width);
	tree_print(tree, "power_state", "%s\n", asleep ? "D3cold" : "D0");
	tree_print(tree, "power/control", "%s\n", sleeps ? "auto" : "on");
	tree_print(tree, "power/runtime_status", "%s\n", asleep ? "suspended" : "active");

	tree_print(tree, "max_link_speed", "%s\n", speed_text(sim_gpu_max_generation(gpu)));

	/* The port above is the other end of the same link. */
	const struct sim_pci_device *port = sim_gpu_port(tree->machine, gpu);
	if (!port || !tree->live || lost)
		return;
	*strrchr(path, '/') = '\0';
	tree_enter(tree, "%s", path);
	write_link(tree, "current", link.pcie_generation, link.pcie_width);
	write_link(tree, "max", sim_at_most(port->generation, gpu->state.slot_generation),
		   sim_at_most(port->width, gpu->state.slot_width));
}

/* Linux names each cause and then gives the total (aer.c). Here one cause has them all. */
static void write_aer_file(struct sim_tree *tree, const char *name, const char *const *causes,
			   const char *cause, const char *total, const struct sim_counter *counter)
{
	int64_t count = sim_counter_read(counter);
	char text[512] = "";
	for (; *causes; causes++)
		text_append(text, sizeof(text), "%s %" PRId64 "\n", *causes,
			    strcmp(*causes, cause) ? 0 : count);
	tree_print(tree, name, "%sTOTAL_ERR_%s %" PRId64 "\n", text, total, count);
}

void host_write_aer(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	static const char *const corrected[] = { "RxErr",      "BadTLP",   "BadDLLP",
						 "Rollover",   "Timeout",  "NonFatalErr",
						 "CorrIntErr", "HeaderOF", NULL };
	static const char *const uncorrected[] = { "Undefined",
						   "DLP",
						   "SDES",
						   "TLP",
						   "FCP",
						   "CmpltTO",
						   "CmpltAbrt",
						   "UnxCmplt",
						   "RxOF",
						   "MalfTLP",
						   "ECRC",
						   "UnsupReq",
						   "ACSViol",
						   "UncorrIntErr",
						   "BlockedTLP",
						   "AtomicOpBlocked",
						   "TLPBlockedErr",
						   "PoisonTLPBlocked",
						   NULL };
	const struct sim_counter *errors = gpu->state.link_errors.pcie;
	char path[HOST_PCI_PATH_SIZE];
	if (!sim_gpu_port(tree->machine, gpu))
		return;
	host_gpu_path(tree->machine, gpu, path);
	tree_enter(tree, "%s", path);
	write_aer_file(tree, "aer_dev_correctable", corrected, "BadTLP", "COR",
		       &errors[SIM_PCIE_CORRECTABLE]);
	write_aer_file(tree, "aer_dev_nonfatal", uncorrected, "CmpltTO", "NONFATAL",
		       &errors[SIM_PCIE_NONFATAL]);
	write_aer_file(tree, "aer_dev_fatal", uncorrected, "DLP", "FATAL", &errors[SIM_PCIE_FATAL]);
}

static void write_gpu(struct sim_tree *tree, const struct sim_gpu *gpu, const char *path)
{
	tree_print(tree, "class", "0x%06x\n", gpu->pci_class);
	tree_print(tree, "subsystem_vendor", "0x%04x\n", gpu->subsystem_vendor_id);
	tree_print(tree, "subsystem_device", "0x%04x\n", gpu->subsystem_id);
	tree_print(tree, "revision", "0x%02x\n", gpu->revision);
	tree_print(tree, "irq", "%u\n", gpu->irq);
	tree_print(tree, "max_link_width", "%d\n", (int)sim_or(gpu->pcie_max_width, 0));
	tree_make(tree, "%s/power", path);
	host_write_pci_gpu(tree, gpu);
	host_write_aer(tree, gpu);
}

static void write_other(struct sim_tree *tree, const struct sim_pci_device *device)
{
	static const uint32_t classes[] = {
		[SIM_PCI_BRIDGE] = 0x060400,
		[SIM_PCI_NVSWITCH] = 0x068000,
		[SIM_PCI_NIC] = 0x020700,
	};
	tree_print(tree, "class", "0x%06x\n", classes[device->kind]);
	write_link(tree, "max", device->generation, device->width);
	/* A port's link is that of the device below it, which comes later in the list. */
	const struct sim_machine *machine = tree->machine;
	const struct sim_pci_device *end = device;
	for (const struct sim_pci_device *other = device + 1;
	     other < machine->pci_devices + machine->pci_device_count; other++)
		if (other->kind == SIM_PCI_GPU && other->parent == device - machine->pci_devices)
			end = other;
	write_link(tree, "current", end->generation, end->width);
}

static void write_nic(struct sim_tree *tree, const struct sim_pci_device *nic, const char *path)
{
	char name[16], adapter[HOST_PCI_PATH_SIZE + 32];
	text_format(name, sizeof(name), "mlx5_%u", nic->unit);
	text_format(adapter, sizeof(adapter), "%s/infiniband/%s", path, name);
	tree_make(tree, "%s/net/ibp%us0", path, nic->address.bus);
	tree_make(tree, "%s", adapter);
	tree_print(tree, "node_type", "1: CA\n");
	tree_link(tree, "device", path);
	tree_make(tree, "/sys/class/infiniband");
	tree_link(tree, name, adapter);
}

/* Linux numbers the first thread of every core before the second threads. */
static void write_cpus(struct sim_tree *tree, int32_t node)
{
	uint32_t cpus = tree->machine->cpu_count, nodes = tree->machine->numa_node_count;
	if (node < 0 || nodes < 2) {
		tree_print(tree, "local_cpulist", "0-%u\n", cpus - 1);
		return;
	}
	uint32_t cores = cpus / 2 / nodes, first = (uint32_t)node * cores;
	tree_print(tree, "local_cpulist", "%u-%u,%u-%u\n", first, first + cores - 1,
		   cpus / 2 + first, cpus / 2 + first + cores - 1);
}

static void bind(struct sim_tree *tree, const char *path, const char *driver)
{
	char folder[64];
	text_format(folder, sizeof(folder), DRIVERS "/%s", driver);
	tree_make(tree, "%s", folder);
	tree_link(tree, strrchr(path, '/') + 1, path);
	tree_enter(tree, "%s", path);
	tree_link(tree, "driver", folder);
}

static void unbind(struct sim_tree *tree, const char *path, const char *driver)
{
	tree_enter(tree, DRIVERS "/%s", driver);
	if (!tree_has(tree, strrchr(path, '/') + 1))
		return;
	tree_remove(tree, strrchr(path, '/') + 1);
	tree_enter(tree, "%s", path);
	tree_remove(tree, "driver");
}

static void bind_gpu(struct sim_tree *tree, const char *path, const struct sim_gpu *gpu)
{
	static const char *const drivers[] = { [SIM_BOUND_TO_NVIDIA] = "nvidia",
					       [SIM_BOUND_TO_NOUVEAU] = "nouveau",
					       [SIM_BOUND_TO_VFIO] = "vfio-pci" };
	enum sim_binding binding = gpu->state.binding;
	/* Linux removes both links before it calls the driver, which may then wait (dd.c). */
	if (binding == SIM_BOUND_TO_NVIDIA &&
	    (!sim_module_loaded(tree->machine) || gpu->state.unbind_check_ns))
		binding = SIM_UNBOUND;
	for (enum sim_binding other = 0; other < COUNT(drivers); other++)
		if (other != binding && drivers[other])
			unbind(tree, path, drivers[other]);
	if (drivers[binding])
		bind(tree, path, drivers[binding]);
}

void host_bind_nvidia_devices(struct sim_tree *tree)
{
	const struct sim_machine *machine = tree->machine;
	for (uint32_t i = 0; i < machine->pci_device_count; i++) {
		const struct sim_pci_device *device = &machine->pci_devices[i];
		char path[HOST_PCI_PATH_SIZE];
		device_path(machine, device, path);
		if (device->kind == SIM_PCI_GPU)
			bind_gpu(tree, path, &machine->gpus[device->unit]);
		else if (device->kind == SIM_PCI_NVSWITCH)
			(sim_module_loaded(machine) ? bind : unbind)(tree, path, "nvidia-nvswitch");
	}
}

void host_write_pci(struct sim_tree *tree)
{
	const struct sim_machine *machine = tree->machine;
	tree_make(tree, DRIVERS);
	tree_make(tree, "/sys/bus/pci/devices");
	for (uint32_t i = 0; i < machine->pci_device_count; i++) {
		const struct sim_pci_device *device = &machine->pci_devices[i];
		char path[HOST_PCI_PATH_SIZE], address[SIM_ADDRESS_SIZE];
		device_path(machine, device, path);
		tree_enter(tree, "/sys/bus/pci/devices");
		tree_link(tree, sim_address_text(device->address, address), path);

		tree_make(tree, "%s", path);
		tree_print(tree, "vendor", "0x%04x\n", device->vendor_id);
		tree_print(tree, "device", "0x%04x\n", device->device_id);
		tree_print(tree, "numa_node", "%d\n", device->numa_node);
		write_cpus(tree, device->numa_node);
		if (device->kind == SIM_PCI_GPU)
			write_gpu(tree, &machine->gpus[device->unit], path);
		else
			write_other(tree, device);
		if (device->kind == SIM_PCI_NIC)
			write_nic(tree, device, path);
		if (device->kind == SIM_PCI_NIC || device->kind == SIM_PCI_BRIDGE)
			bind(tree, path, device->kind == SIM_PCI_NIC ? "mlx5_core" : "pcieport");
	}
}

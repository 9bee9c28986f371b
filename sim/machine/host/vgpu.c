// SPDX-License-Identifier: MIT
/* A vGPU host's sysfs: SR-IOV functions with the vendor's VFIO files, and mediated devices. */
#include <string.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/pci.h"
#include "sim/machine/host/processes.h"
#include "sim/machine/host/vgpu.h"

#define PATH_SIZE (HOST_PCI_PATH_SIZE + 64)
#define FIRST_FUNCTION 4
#define TOTAL_FUNCTIONS 32
#define FIRST_IDLE_GROUP 200

static void join_group(struct sim_tree *tree, const char *path, uint32_t group)
{
	char folder[64];
	text_format(folder, sizeof(folder), "/sys/kernel/iommu_groups/%u", group);
	tree_make(tree, "%s/devices", folder);
	tree_link(tree, strrchr(path, '/') + 1, path);
	tree_enter(tree, "%s", path);
	tree_link(tree, "iommu_group", folder);
}

static void write_vfio_device(struct sim_tree *tree, const char *path,
			      const struct sim_guest *guest)
{
	join_group(tree, path, guest->instance);
	tree_make(tree, "%s/vfio-dev/vfio%u", path, guest->instance);
	tree_print(tree, "dev", "511:%u\n", guest->instance);
}

static void write_function_types(struct sim_tree *tree, const struct sim_vgpus *vgpus,
				 const struct sim_guest *guest)
{
	char list[256] = "ID    : vGPU Name\n";
	for (uint32_t i = 0; !guest && i < SIM_VGPU_TYPES; i++)
		if (sim_vgpus_available(vgpus, i))
			text_append(list, sizeof(list), "%-5u : %s\n", vgpus->types[i].id,
				    vgpus->types[i].name);
	tree_print(tree, "creatable_vgpu_types", "%s", list);
	tree_print(tree, "current_vgpu_type", "%u\n", guest ? vgpus->types[guest->type].id : 0);
}

/* A function sits beside its GPU, and has the same ids and driver. */
static void write_function(struct sim_tree *tree, const struct sim_gpu *gpu, const char *gpu_path,
			   uint32_t number)
{
	const struct sim_guest *guest =
		number < gpu->vgpus.guest_count ? &gpu->vgpus.guests[number] : NULL;
	struct sim_pci_address address = gpu->address;
	address.device = (uint8_t)((FIRST_FUNCTION + number) / 8);
	address.function = (uint8_t)((FIRST_FUNCTION + number) % 8);
	char name[SIM_ADDRESS_SIZE], path[PATH_SIZE], link[24];
	text_format(path, sizeof(path), "%.*s/%s", (int)(strrchr(gpu_path, '/') - gpu_path),
		    gpu_path, sim_address_text(address, name));

	tree_make(tree, "%s/nvidia", path);
	write_function_types(tree, &gpu->vgpus, guest);
	tree_enter(tree, "%s", path);
	tree_print(tree, "vendor", "0x%04x\n", gpu->vendor_id);
	tree_print(tree, "device", "0x%04x\n", gpu->device_id);
	tree_print(tree, "class", "0x%06x\n", gpu->pci_class);
	tree_print(tree, "numa_node", "%d\n", gpu->numa_node);
	tree_link(tree, "physfn", gpu_path);
	tree_link(tree, "driver", "/sys/bus/pci/drivers/nvidia");
	if (guest)
		write_vfio_device(tree, path, guest);
	else
		join_group(tree, path, FIRST_IDLE_GROUP + number);

	text_format(link, sizeof(link), "virtfn%u", number);
	tree_enter(tree, "%s", gpu_path);
	tree_link(tree, link, path);
	tree_enter(tree, "/sys/bus/pci/devices");
	tree_link(tree, name, path);
	tree_make(tree, "/sys/bus/pci/drivers/nvidia");
	tree_link(tree, name, path);
}

static void write_functions(struct sim_tree *tree, const struct sim_gpu *gpu, const char *path)
{
	tree_enter(tree, "%s", path);
	tree_print(tree, "sriov_totalvfs", "%d\n", TOTAL_FUNCTIONS);
	tree_print(tree, "sriov_numvfs", "%u\n", gpu->vgpus.function_count);
	for (uint32_t i = 0; i < gpu->vgpus.function_count; i++)
		write_function(tree, gpu, path, i);
}

static void write_mediated_device(struct sim_tree *tree, const struct sim_guest *guest,
				  const char *gpu_path, const char *type_path)
{
	char path[PATH_SIZE];
	text_format(path, sizeof(path), "%s/%s", gpu_path, guest->mdev_uuid);
	tree_make(tree, "%s/nvidia", path);
	tree_print(tree, "vm_name", "%s\n", guest->vm_name);
	tree_enter(tree, "%s", path);
	tree_link(tree, "mdev_type", type_path);
	write_vfio_device(tree, path, guest);
	tree_enter(tree, "%s/devices", type_path);
	tree_link(tree, guest->mdev_uuid, path);
	tree_make(tree, "/sys/bus/mdev/devices");
	tree_link(tree, guest->mdev_uuid, path);
}

static void write_mediated(struct sim_tree *tree, const struct sim_vgpus *vgpus, const char *path)
{
	tree_make(tree, "/sys/class/mdev_bus");
	tree_link(tree, strrchr(path, '/') + 1, path);
	for (uint32_t i = 0; i < SIM_VGPU_TYPES; i++) {
		const struct sim_vgpu_type *type = &vgpus->types[i];
		char folder[PATH_SIZE];
		text_format(folder, sizeof(folder), "%s/mdev_supported_types/nvidia-%u", path,
			    type->id);
		tree_make(tree, "%s/devices", folder);
		tree_enter(tree, "%s", folder);
		tree_print(tree, "name", "%s\n", type->name);
		tree_print(tree, "device_api", "vfio-pci\n");
		tree_print(tree, "available_instances", "%u\n", sim_vgpus_available(vgpus, i));
		tree_print(tree, "description",
			   "num_heads=4, frl_config=60, framebuffer=%uM, max_resolution=7680x4320, "
			   "max_instance=%u\n",
			   type->mib, type->max_instances);
		for (uint32_t j = 0; j < vgpus->guest_count; j++)
			if (vgpus->guests[j].type == i)
				write_mediated_device(tree, &vgpus->guests[j], path, folder);
	}
}

/* As libvirt starts it. */
static void write_qemu(struct sim_tree *tree, const struct sim_guest *guest)
{
	char arguments[256], node[48], cgroup[128];
	text_format(arguments, sizeof(arguments),
		    "-name guest=%s,debug-threads=on -uuid %s -m 8192", guest->vm_name,
		    guest->vm_uuid);
	text_format(node, sizeof(node), "/dev/vfio/%s%u", guest->opens_group ? "" : "devices/vfio",
		    guest->instance);
	text_format(cgroup, sizeof(cgroup),
		    "/machine.slice/machine-qemu\\x2d%u\\x2d%s.scope/libvirt/emulator",
		    guest->instance, guest->vm_name);
	struct sim_program program = { .name = "/usr/bin/qemu-system-x86_64",
				       .arguments = arguments,
				       .cgroup = cgroup,
				       .node = node,
				       .uid = 107,
				       .start_ns = tree->machine->created_ns };
	host_write_bystander(tree, guest->pid, &program);
}

void host_write_vgpus(struct sim_tree *tree)
{
	for (uint32_t i = 0; i < tree->machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &tree->machine->gpus[i];
		if (!gpu->vgpus.guest_count)
			continue;
		char path[HOST_PCI_PATH_SIZE];
		host_gpu_path(tree->machine, gpu, path);
		if (gpu->vgpus.function_count)
			write_functions(tree, gpu, path);
		else
			write_mediated(tree, &gpu->vgpus, path);
		for (uint32_t j = 0; j < gpu->vgpus.guest_count; j++)
			if (gpu->vgpus.guests[j].pid)
				write_qemu(tree, &gpu->vgpus.guests[j]);
	}
}

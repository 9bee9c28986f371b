// SPDX-License-Identifier: MIT
/* PCI functions and their places in the machine, from sysfs. An int is 0 or a negative errno. */
#pragma once

#include "lib/base/text.h"
#include "lib/base/value.h"

#define PCI_DEVICES "/sys/bus/pci/devices"
#define PCI_NVIDIA_DRIVER "/sys/bus/pci/drivers/nvidia"

enum {
	PCI_VENDOR_NVIDIA = 0x10de
};

struct pci_function {
	struct pci_address address;
	uint16_t vendor_id, device_id, subsystem_vendor_id, subsystem_id;
	uint32_t class_code;
	int numa_node; /* -1 for none */
	/* Empty if unknown. Where sockets take turns in numbering, it runs "0,2,4,...". */
	char cpu_list[1024];
	char driver[32]; /* empty if none is bound */
	char root[32]; /* the host bridge, as "pci0000:00"; empty if unknown */
	struct pci_address bridges[16]; /* from the root down */
	size_t bridge_count;
};

/* Describes a function from what the kernel has cached, so it never wakes a suspended device. */
int pci_describe(struct pci_address address, struct pci_function *out);

struct pci_link {
	unsigned generation, width;
};

/* Reads the fastest link that the port above the function supports. -ENOENT if that is unknown. */
int pci_read_port_limits(struct pci_address address, struct pci_link *out);
struct formatted pci_path(struct pci_address address, const char *attribute);
/* Reads a sysfs attribute as host_read() does. Some, such as config, wake the device. */
int pci_read(struct pci_address address, const char *attribute, char *out, size_t size);

/*
 * Whether the kernel has begun to take the function from the nvidia driver, or has done so. Its
 * driver link goes first, even while the unbind waits for the GPU's last user.
 */
bool pci_is_unbound(struct pci_address address);
/* Whether NVIDIA made the function, at the cost of one read. */
bool pci_is_nvidias(struct pci_address address);
/* Whether some NVIDIA GPU on the bus is bound to NVIDIA's driver, or to none yet. */
bool pci_has_gpu_for_nvidia(void);
/* Whether it is a "3D controller", as data-centre GPUs are, and not a VGA one. */
bool pci_is_3d_controller(struct pci_address address);

static inline bool pci_is_nvidia_gpu(const struct pci_function *function)
{
	const unsigned display_class = 3;
	return function->vendor_id == PCI_VENDOR_NVIDIA &&
	       function->class_code >> 16 == display_class;
}

struct pci_nic {
	char name[32]; /* the RDMA name, such as mlx5_0, if it has one; else the interface's */
	struct pci_function function;
};

/* Lists network cards' physical functions in PCI order, and returns how many it stored. */
size_t pci_list_nics(struct pci_nic *out, size_t capacity);

/*
 * What traffic between two functions must cross, as `nvidia-smi topo -m` names it: one switch at
 * most ("PIX"), several ("PXB"), a host bridge ("PHB"), several in one NUMA node ("NODE"), or the
 * link between nodes ("SYS").
 */
const char *pci_relation(const struct pci_function *a, const struct pci_function *b);

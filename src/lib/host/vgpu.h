// SPDX-License-Identifier: MIT
/*
 * How a GPU is shared out to virtual machines, from sysfs. NVIDIA's attributes there are answered
 * by its driver, so reading them may hang. Holds no pointers.
 */
#pragma once

#include "lib/base/value.h"

enum {
	MAX_VGPU_DEVICES = 128,
	MAX_VGPU_TYPES = 64,
	VGPU_TEXT_SIZE = 96,
};

enum vgpu_kind {
	VGPU_FUNCTION, /* an SR-IOV virtual function */
	VGPU_MEDIATED,
	VGPU_PASS_THROUGH, /* the whole GPU */
};

struct vgpu_device {
	enum vgpu_kind kind;
	char name[40]; /* a PCI address, or a mediated device's UUID */
	char function[PCI_ADDRESS_SIZE]; /* the PCI function that it is, or is made on */
	bool is_empty; /* a function that is known to have no vGPU */
	uint32_t type_id; /* 0 if there is none, or it is unknown */
	char type[VGPU_TEXT_SIZE], vm_name[VGPU_TEXT_SIZE]; /* empty if unknown */
	char group[16], node[16]; /* "12" and "vfio3", for its two VFIO files; empty if none */
	uint64_t creatable; /* a bit for each of the GPU's types that can be made on it now */
};

struct vgpu_type {
	uint32_t id;
	char name[VGPU_TEXT_SIZE];
};

struct vgpu_layout {
	bool has_sriov, has_mdev, is_cut_short;
	uint8_t types_gap; /* enum rmt_gap: why it is unknown which can be made */
	uint32_t total_functions, enabled_functions;
	uint64_t creatable; /* on the GPU itself, or on any of its functions */
	size_t type_count, device_count;
	struct vgpu_type types[MAX_VGPU_TYPES];
	struct vgpu_device devices[MAX_VGPU_DEVICES]; /* functions in order, then mediated ones */
};

/* Reads a GPU's virtual functions, mediated devices and types into a zeroed `out`. */
void vgpu_read_layout(struct pci_address gpu, struct vgpu_layout *out);
/* Lists the GPUs that are bound to a VFIO driver as a whole, and returns how many it stored. */
size_t vgpu_list_passed_through(struct pci_address *out, size_t capacity);

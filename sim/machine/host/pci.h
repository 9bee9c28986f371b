// SPDX-License-Identifier: MIT
/* PCI devices in sysfs. */
#pragma once

#include "sim/machine/host/tree.h"

#define HOST_PCI_PATH_SIZE 256
#define HOST_NVIDIA_DRIVER "/sys/bus/pci/drivers/nvidia"

void host_write_pci(struct sim_tree *tree);
/* Gives each of NVIDIA's devices the driver that the faults leave it. */
void host_bind_nvidia_devices(struct sim_tree *tree);
void host_write_pci_gpu(struct sim_tree *tree, const struct sim_gpu *gpu);
/* Writes Linux's counts of the errors on the GPU's link. */
void host_write_aer(struct sim_tree *tree, const struct sim_gpu *gpu);
/* Gives the GPU's folder, such as "/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0". */
void host_gpu_path(const struct sim_machine *machine, const struct sim_gpu *gpu,
		   char path[HOST_PCI_PATH_SIZE]);

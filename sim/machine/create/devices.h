// SPDX-License-Identifier: MIT
/* Adding GPUs and other PCI devices to a machine that is being created. */
#pragma once

#include "sim/machine/machine.h"

/* Appends a GPU that lacks every value. The caller checks that there is room. */
struct sim_gpu *sim_add_gpu(struct sim_machine *machine);
/* Appends a PCI device. Returns its position, which later devices can have as their `parent`. */
int32_t sim_add_pci_device(struct sim_machine *machine, struct sim_pci_device device);
/* Appends the GPU's PCI device, below the device at position `parent`. */
void sim_plug_gpu(struct sim_machine *machine, const struct sim_gpu *gpu, int32_t parent);
/* Puts each GPU behind a root port of its own, or on the root bus if its address says so. */
void sim_plug_gpus_into_root(struct sim_machine *machine);

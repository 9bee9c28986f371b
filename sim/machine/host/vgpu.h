// SPDX-License-Identifier: MIT
/* The sysfs of a vGPU host. */
#pragma once

#include "sim/machine/host/tree.h"

void host_write_vgpus(struct sim_tree *tree);
